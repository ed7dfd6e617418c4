// From the lists of a graph build to a search graph.
#pragma once

#include <vector>

#include "cpu/knn/scan_state.h"

namespace warpknn::cpu {

/// See `GraphEngine::optimise_graph`. Works in cell order, where a row's neighbours are near it in
/// memory.
std::vector<Row> optimise_graph(const ScanState& state, ListView<Row> edges);

}  // namespace warpknn::cpu
