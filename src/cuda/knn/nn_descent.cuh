// NN-descent. The lists never leave the device.
#pragma once

#include <cstdint>

#include "cuda/runtime/context.cuh"
#include "cuda/views.cuh"

namespace warpknn::cuda {

/// `GraphEngine::fill_randomly`. Does not wait for its last launch.
void fill_randomly(Context& context, ReducedRows rows, Lists<Candidate> lists, std::uint64_t seed);

/// `GraphEngine::descend`.
std::size_t descend(Context& context, ReducedRows rows, Lists<Candidate> lists, std::uint64_t seed);

}  // namespace warpknn::cuda
