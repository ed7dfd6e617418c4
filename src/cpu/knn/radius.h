// Radius search. Scores in float, with their error bound, choose the pairs that may be within the
// radius, and distances in double decide. The matches are exact, and are handed over in any order.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/knn/scan_state.h"

namespace warpknn::cpu {

/// See `RangeScan::ivf_lists_within`.
std::vector<std::uint8_t> ivf_lists_within(ScanState& state, double radius);

/// See `RangeScan::find_within`.
void find_within(ScanState& state, const RadiusScan& scan);

}  // namespace warpknn::cpu
