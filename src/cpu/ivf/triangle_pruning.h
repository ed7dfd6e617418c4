// Which cells the triangle inequality rules out for which.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/knn/scan_state.h"

namespace warpknn::cpu {

/// See `ScanEngine::prune_by_triangles`.
std::vector<std::uint8_t> prune_by_triangles(ScanState& state);

}  // namespace warpknn::cpu
