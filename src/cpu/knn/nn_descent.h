// NN-descent (Dong, Charikar and Li, 2011), with each local join as one small matrix product.
//
// A row's *local join* scores pairs among its *members*: the row, a sample of its neighbours and a
// sample of its reverse neighbours. A list's entry is *new* until it has been sampled, and a pair
// of old members is not scored again. The lists after a round do not depend on the threads.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/knn/scan_state.h"

namespace warpknn::cpu {

/// See `DescentScan::fill_randomly`.
void fill_randomly(ScanState& state, std::uint64_t seed);

/// See `DescentScan::descend`.
std::size_t descend(ScanState& state, std::uint64_t seed);

}  // namespace warpknn::cpu
