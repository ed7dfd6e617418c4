// Which cells the triangle inequality rules out for which.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/knn/scan_state.h"

namespace warpknn::cpu {

/// See `ScanEngine::needed_cells`.
std::vector<std::uint8_t> needed_cells(ScanState& state);

}  // namespace warpknn::cpu
