// NN-descent (Dong, Charikar and Li, 2011), with each local join as one small matrix product.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/knn/scan_state.h"

namespace warpknn::cpu {

/// See `GraphEngine::fill_randomly`.
void fill_randomly(ScanState& state, std::uint64_t seed);

/// See `GraphEngine::descend`.
std::size_t descend(ScanState& state, std::uint64_t seed);

}  // namespace warpknn::cpu
