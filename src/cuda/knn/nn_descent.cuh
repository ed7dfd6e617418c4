// NN-descent on the GPU: improves each row's candidate list by comparing its neighbours with one
// another. The lists stay on the device, and depend only on the rows, the earlier lists and the
// seed.
#pragma once

#include <cstdint>

#include "cuda/runtime/context.cuh"
#include "cuda/views.cuh"

namespace warpknn::cuda {

/// Fills each empty list with other rows drawn at random, scored. Does not wait for its last
/// launch.
void fill_randomly(Context& context, ReducedRows rows, Lists<Candidate> lists, std::uint64_t seed);

/// Runs one round and waits for it. Returns the number of entries that are new, or not yet joined.
std::size_t descend(Context& context, ReducedRows rows, Lists<Candidate> lists, std::uint64_t seed);

}  // namespace warpknn::cuda
