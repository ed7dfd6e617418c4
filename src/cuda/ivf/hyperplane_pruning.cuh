// Which cells each query of an exact scan can skip. See cpu/ivf/hyperplane_pruning.h for the
// bisector test.
#pragma once

#include <optional>

#include "cuda/ivf/kmeans.cuh"
#include "cuda/knn/tasks.cuh"

namespace warpknn::cuda {

/// Queries, by slot, with the `ErrorModel::ceiling` of their neighbours.
struct HyperplanePruner {
  const Sides& sides;
  const IvfLists& ivf_lists;
  /// The nearest cell to each query, by position, if that is known.
  const ListId* assignments;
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
double hyperplane_pairs(Context& context, const HyperplanePruner& pruner);

/// Nothing if the visits would take longer than `without_pruning`, or too much memory.
std::optional<Visits> prune_by_hyperplanes(Context& context, const HyperplanePruner& pruner,
                                           const TaskList& without_pruning);

}  // namespace warpknn::cuda
