// Runs a ScanPlan, in launches short enough to be interrupted between.
#pragma once

#include <vector>

#include "cuda/ivf/kmeans.cuh"

namespace warpknn::cuda {

struct ExactJob {
  Context& context;
  Sides sides;
  const ScanPlan& plan;
  /// Numbered by the queries' source rows.
  Lists<Neighbour> answers;
};

/// For launches within `Queue::budget` of `cost`, with any number of lists.
BatchLimits launch_limits(const Queue& queue, const Sides& sides, double cost);

/// What narrows a scan.
struct Seeds {
  /// The queries' own.
  Lists<Candidate> lists;
  /// The targets', if the lists are good enough to rule some out for each query. Otherwise null.
  const IvfLists* ivf_lists;
  /// `HyperplanePruner::assignments`.
  const ListId* assignments;
};

/// `ScanEngine::unpruned_pairs`, for answers of `others` neighbours.
double unpruned_pairs(Context& context, const Visit& visit, const std::vector<Row>& rows,
                      std::size_t others);

/// `ScanEngine::answer_by_scan`.
std::vector<Row> answer_by_scan(const ExactJob& job, Seeds seeds, std::size_t width);

/// `ScanEngine::answer_by_brute_force`.
void answer_by_brute_force(const ExactJob& job);

}  // namespace warpknn::cuda
