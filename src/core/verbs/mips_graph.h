// The graph of inner products. A row is transformed one way as a query and another as a target
// (core/metric/mips_transform.h), so this is a search of the rows among themselves, and there is no
// NN-descent.
#pragma once

#include "core/knn/graph.h"

namespace warpknn {

/// As `build_graph`, without self and not by Method::descent.
GraphReport product_graph(Backend& backend, const GraphCall& given);

}  // namespace warpknn
