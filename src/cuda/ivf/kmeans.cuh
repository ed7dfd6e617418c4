// The k-means cells that order the rows.
#pragma once

#include <cstdint>
#include <vector>

#include "cuda/data/dataset.cuh"
#include "cuda/ivf/group.cuh"
#include "cuda/knn/scan.cuh"

namespace warpknn::cuda {

/// Where the rows of a data set belong.
struct Homes {
  std::vector<Row> starts;
  /// Entry rank * rows + position is that row's `rank`-th nearest cell.
  Buffer<Cell> nearest;
};

struct Cells {
  FilterBuffer centres;
  /// `CellExtent::radius` of each.
  Buffer<float> radii;
  /// Entry a * cells + b is the `team_gap` of two centres.
  Buffer<float> gaps;
  Homes homes;
};

/// The `width` nearest centres to each of some `rows`, by their slot in `queries`.
CandidateLists nearest_centres(Context& context, FilterRows rows, FilterRows centres,
                               const Buffer<Row>& queries, std::size_t width);

/// `GraphEngine::cluster`. Reorders `data`.
Cells cluster(Context& context, Dataset& data, const Clustering& clustering);

/// Finds each row's `probes` nearest centres, and reorders `data` by the first.
Homes assign(Context& context, Dataset& data, FilterRows centres, std::size_t probes);

/// Queries with their lists, among the cells of their targets.
struct Visit {
  Sides sides;
  const Cells& cells;
  const Homes& homes;  ///< of the queries
  Lists<Candidate> lists;
};

}  // namespace warpknn::cuda
