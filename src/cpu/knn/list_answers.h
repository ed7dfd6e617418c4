// The queries' own lists, and the answers that they give without a further scan.
#pragma once

#include <cstddef>
#include <vector>

#include "cpu/knn/scan_state.h"

namespace warpknn::cpu {

/// See `ScanEngine::reset_lists`.
void reset_lists(ScanState& state, std::size_t width);

/// See `ScanEngine::answer_from_lists`.
std::vector<Row> answer_from_lists(ScanState& state, Rows queries, std::size_t depth);

/// See `ScanEngine::distances`.
std::vector<double> answered_distances(const ScanState& state, Rows queries);

/// See `ScanEngine::farthest`.
std::vector<Row> farthest(const ScanState& state, std::size_t count);

}  // namespace warpknn::cpu
