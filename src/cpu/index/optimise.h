// Graph optimisation on the CPU: runs the steps of core/index/optimise.h on the candidate lists
// that a graph build has left.
#pragma once

#include <vector>

#include "cpu/knn/scan_state.h"

namespace warpknn::cpu {

/// See `DescentScan::optimise_graph`. It works in IVF order, where a row's neighbours are near it
/// in memory, and renumbers by the source's rows at the end.
std::vector<Row> optimise_graph(const ScanState& state, ListView<Row> edges);

}  // namespace warpknn::cpu
