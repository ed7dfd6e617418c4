// The graph of more rows than fit on the device together. It is a search of the rows among
// themselves (core/batched/list_search.h).
#pragma once

#include "core/knn/graph.h"

namespace warpknn {

/// Fills the output as `build_graph` does. An exact graph is the one that would be built in memory,
/// for cosine and correlation up to double rounding. On a GPU, the approximate one holds a
/// row-major copy of a column-major source on the host.
GraphReport batched_graph(Backend& backend, const GraphCall& call, SampleStatistics stats);

}  // namespace warpknn
