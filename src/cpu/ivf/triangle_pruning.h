// Triangle pruning: finds the pairs of IVF lists that an exact scan can skip.
//
// The queries of list a skip list b if a ball around a's centre that holds all their neighbours
// does not meet a ball around b's centre that holds all its rows. Both radii are rounded outward,
// so no neighbour is lost.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/knn/scan_state.h"

namespace warpknn::cpu {

/// See `KnnScan::prune_by_triangles`.
std::vector<std::uint8_t> prune_by_triangles(ScanState& state);

}  // namespace warpknn::cpu
