// The graph of rows that are far closer to their neighbours than to the data's centre.
//
// They are divided into parts (core/knn/ball_cover.h). Each part gets a graph of its own, and so
// its own centre and scale, and may be divided again. A row keeps the answer from the part that
// owns it if no row that the part lacks can be as near as its last neighbour. The others, the
// *strays*, are searched for among all the rows. So the result is as good as those graphs and that
// search, wherever the balls were placed.
//
// Rows that a k-d tree serves are left to it. On a device whose tree takes any number of columns,
// that is all but large clusters (`DeviceTraits::least_separated_rows`).
#pragma once

#include <optional>

#include "core/knn/graph_request.h"

namespace warpknn {

/// Fills the output, unless the call is not one that separation serves or a value is refused. The
/// caller then builds the graph of all the rows, whose error numbers them as the user does.
/// `is_streamed` says that the rows do not fit the device together.
std::optional<GraphReport> separated_graph(Backend& backend, const GraphCall& call,
                                           const SampleStatistics& stats, bool is_streamed);

}  // namespace warpknn
