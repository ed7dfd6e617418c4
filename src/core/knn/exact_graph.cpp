#include "core/knn/exact_graph.h"

namespace warpknn {

SortedRows::SortedRows(DeviceDataset& dataset, const KmeansParams& kmeans, Progress& reports)
    : scan(dataset.partition(kmeans)), progress(reports) {
  probes = kmeans.probes;
  norm = dataset.scaling().norm();
}

DescentScan& SortedRows::start_lists(std::size_t width) const {
  progress.enter("starting lists");
  return scan.start_lists(width);
}

DeviceGraphResult exact_graph(const SortedRows& sorted) {
  Problem problem = sorted.problem(sorted.start_lists(sorted.others));
  seed_thresholds(problem);
  return finish_exactly(problem);
}

DeviceGraphResult finish_exactly(Problem& problem) {
  problem.progress.enter("scanning");
  const Fallbacks fallbacks = solve_exactly(problem, problem.all_rows());
  GraphReport report;
  report.rescanned_rows = fallbacks.rescanned;
  report.brute_force_rows = fallbacks.brute_force;
  return {problem.scan, report};
}

}  // namespace warpknn
