// Exact search: runs a ScanPlan in launches short enough to be interrupted between.
//
// `answer_by_scan` chooses candidates by their reduced rows, re-ranks them in double, and checks
// with the error model that no nearer row can have been missed. The caller passes the queries that
// fail this check to a wider scan, or to `answer_by_brute_force`.
#pragma once

#include <vector>

#include "cuda/ivf/kmeans.cuh"

namespace warpknn::cuda {

struct ExactJob {
  Context& context;
  ScanState state;
  const ScanPlan& plan;
  /// Numbered by the queries' source rows.
  Lists<Neighbour> answers;
};

/// The limits that keep a batch within `Queue::budget` of `cost`. They allow any number of lists.
BatchLimits launch_limits(const Queue& queue, const Sides& sides, double cost);

/// The pairs that an exact scan for `others` neighbours of the queries at `rows` would compare,
/// after hyperplane pruning.
double unpruned_pairs(Context& context, const ScanState& state, const std::vector<Row>& rows,
                      std::size_t others);

/// Answers the plan's queries from `width` candidates each. Returns the positions of those whose
/// answer is not proved exact.
std::vector<Row> answer_by_scan(const ExactJob& job, std::size_t width);

/// Answers the plan's queries exactly, computing every pair in double.
void answer_by_brute_force(const ExactJob& job);

}  // namespace warpknn::cuda
