// The graph of more rows than fit on the device.
#pragma once

#include "core/knn/graph.h"

namespace warpknn {

/// As `build_graph`. The exact graph is the one that would be built whole, for cosine and
/// correlation up to double rounding. The approximate route cuts the rows into large cells, and
/// searches each cell for the rows that are nearest to it. Beside a GPU, it holds a row-major copy
/// of a source that lies by column.
GraphReport batched_graph(Backend& backend, const GraphCall& call, SampleStatistics seen);

}  // namespace warpknn
