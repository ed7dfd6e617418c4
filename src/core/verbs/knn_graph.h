// The k-nearest-neighbour graph of any source, on any back end: the core of knn_graph().
//
// It chooses among three builders: core/knn/graph.h for rows that fit on the device,
// core/batched/graph.h for those that do not, and core/verbs/mips_graph.h for inner products.
#pragma once

#include "core/knn/graph_request.h"

namespace warpknn {

/// Fills `call.output`. Needs 1 <= rows <= kMaxRows, 1 <= cols <= kMaxCols, k >= 1 and
/// others() < rows. Throws the errors of core/base/errors.h, std::bad_alloc, or what the monitor
/// throws.
GraphReport build_graph(Backend& backend, const GraphCall& call);

}  // namespace warpknn
