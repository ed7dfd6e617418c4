// Which cells each query of an exact scan can skip. See cpu/ivf/hyperplane_pruning.h for the
// bisector test.
#pragma once

#include <optional>

#include "cuda/ivf/kmeans.cuh"
#include "cuda/knn/tasks.cuh"

namespace warpknn::cuda {

/// Queries, by slot, with the `ErrorModel::ceiling` of their neighbours.
struct Sieve {
  const Sides& sides;
  const Cells& cells;
  /// The nearest cell to each query, by position, if that is known.
  const Cell* homes;
  const Buffer<Row>& queries;
  const float* ceilings;
};

/// Each query's visits to the cells that may hold a neighbour, in order of cell.
struct Visits {
  /// The query's slot and position, for each visit.
  Buffer<Row> slots;
  Buffer<Row> queries;
  TaskList work;
};

/// The pairs that the visits of a few queries would compare.
double sifted_pairs(Context& context, const Sieve& sieve);

/// Nothing if the visits would take longer than `unsifted`, or too much memory.
std::optional<Visits> sift(Context& context, const Sieve& sieve, const TaskList& unsifted);

}  // namespace warpknn::cuda
