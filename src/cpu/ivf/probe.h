// The start of the lists: scans of each row's nearest cells.
#pragma once

#include <cstddef>

#include "cpu/knn/scan_state.h"

namespace warpknn::cpu {

/// See `ScanEngine::probe`. In a graph each pair is offered to the lists of both its rows, which
/// costs no further product and finds most of the neighbours that lie just across a cell's border.
void probe(ScanState& state, std::size_t rank);

}  // namespace warpknn::cpu
