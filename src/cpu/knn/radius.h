// Radius search: filter scores choose the pairs, and their distances in double decide.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/knn/scan_state.h"

namespace warpknn::cpu {

/// See `ScanEngine::ivf_lists_within`.
std::vector<std::uint8_t> ivf_lists_within(ScanState& state, double radius);

/// See `ScanEngine::find_within`.
void find_within(ScanState& state, const RadiusScan& scan);

}  // namespace warpknn::cpu
