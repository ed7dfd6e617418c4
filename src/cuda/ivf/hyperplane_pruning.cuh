// Hyperplane pruning: finds the IVF lists that each query of an exact scan can skip. A list's rows
// lie beyond the hyperplane halfway between its centre and the query's nearest centre, so it is
// skipped if that plane is farther than the query's neighbours can be. No true neighbour is ever
// ruled out. cpu/ivf/hyperplane_pruning.h is the CPU's version.
#pragma once

#include <optional>

#include "cuda/ivf/kmeans.cuh"
#include "cuda/knn/tasks.cuh"

namespace warpknn::cuda {

/// A *visit* is a query and an IVF list that may hold one of its neighbours. Visits are sorted by
/// IVF list, and `work` scans them all.
struct Visits {
  /// The query's slot and position, for each visit.
  Buffer<Row> slots;
  Buffer<Row> queries;
  TaskList work;
};

/// The pairs of rows that would be left to compare. Meant for a small sample of the queries.
/// `queries` and `ceilings` give each slot's position and `ErrorModel::ceiling`.
double hyperplane_pairs(Context& context, const ScanState& state, const Buffer<Row>& queries,
                        const float* ceilings);

/// The visits of such queries. Returns nothing if the visits would take too much memory, or longer
/// than `without_pruning`.
std::optional<Visits> prune_by_hyperplanes(Context& context, const ScanState& state,
                                           const Buffer<Row>& queries, const float* ceilings,
                                           const TaskList& without_pruning);

}  // namespace warpknn::cuda
