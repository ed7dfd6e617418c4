// Scores a layout, as a recall scores a graph.
#pragma once

#include "core/backend/backend.h"
#include "core/graph/weighted_graph.h"
#include "core/layout/coordinates.h"

namespace warpknn {

/// The share of a row's `neighbours` that are among as many nearest to it in `places`, from a
/// sample of the rows.
double kept_neighbours(Backend& backend, const NeighbourTable& neighbours,
                       const Coordinates& places, Workers& workers);

}  // namespace warpknn
