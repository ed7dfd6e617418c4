// The start of the lists: scans of each row's nearest cells.
#pragma once

#include <cstddef>

#include "cpu/cells.h"
#include "cpu/graph_state.h"

namespace warpknn::cpu {

/// See `GraphEngine::probe`. Each pair is offered to the lists of both its rows, which costs no
/// further product and finds most of the neighbours that lie just across a cell's border.
void probe(GraphState& state, Cells& cells, std::size_t rank);

}  // namespace warpknn::cpu
