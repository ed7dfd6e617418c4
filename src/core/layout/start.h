// Where the vertices of a layout start.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/data/source.h"
#include "core/graph/weighted_graph.h"
#include "core/layout/coordinates.h"

namespace warpknn {

enum class StartKind { spectral, pca, random, given };

struct StartRequest {
  StartKind kind = StartKind::spectral;
  std::size_t dims = 2;
  std::uint64_t seed = 0;
  /// The rows, whose values are finite. `pca` needs them. With them, `spectral` puts the graph's
  /// components in the order of their centroids.
  const Source* data = nullptr;
  /// For `given`: finite, with a row for each vertex and `dims` columns.
  const Coordinates* given = nullptr;
};

/// The start for a symmetric graph without loops or zero weights. It is centred, its widest column
/// has a standard deviation of up to 1, and no value is beyond 4. A little noise keeps any two
/// vertices apart. Throws InputError if a given start has all its rows equal.
Coordinates start_layout(const WeightedGraph& graph, const StartRequest& request, Workers& workers);

}  // namespace warpknn
