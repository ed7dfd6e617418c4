// Builds the upper levels of an HNSW graph (Malkov and Yashunin, arXiv 1603.09320).
//
// Nodes join one graph in batches. Each links to nodes that joined before it or with it, and they
// link back. Early nodes are far apart, so their edges tie clusters together, which the nearest
// neighbours alone would not. A level is that graph as it stood when its last node had joined.
#pragma once

#include <cstddef>
#include <vector>

#include "core/backend/backend.h"
#include "core/index/index.h"

namespace warpknn {

/// The edges of each node of a level, nearest first. A level's nodes are the first so many of all.
using Level = std::vector<std::vector<Row>>;

/// `nodes` are one array of floats, in random order, and distances between them are Euclidean.
/// Returns the levels from the lowest, which has every node. Each has about 1 / `degree` of the
/// nodes of the one below, and at most `degree` edges for each node. Needs `degree` >= 2.
std::vector<Level> build_levels(Backend& backend, const IndexRows& nodes, std::size_t degree,
                                Workers& workers);

}  // namespace warpknn
