// The exact strategy for queries, and the steps that the approximate ones share with it.
#include <algorithm>
#include <utility>
#include <vector>

#include "core/search/strategies.h"

namespace warpknn {
namespace {

/// Further seeds spare a scan survivors, and cost little while they share one pass over the rows.
std::size_t seed_probes(const Targets& targets, std::size_t queries) {
  constexpr std::size_t kMostSeedProbes = 8;
  const std::size_t probes =
      std::clamp(batched_probes(targets, queries), kSeedProbes, kMostSeedProbes);
  return std::min(probes, targets.kmeans.ivf_lists);
}

}  // namespace

Problem make_problem(const Targets& targets, const QueryJob& job, KnnScan& lists,
                     IvfMap ivf_lists) {
  Problem problem{{}, lists, std::move(ivf_lists), job.workers.progress()};
  problem.traits = targets.traits;
  problem.shape = targets.shape;
  problem.others = job.output.k;
  problem.hit_factor = targets.hit_factor;
  problem.norm = targets.device_index.scaling().norm();
  return problem;
}

void read_all(const Queries& queries, Workers& workers) {
  const Shape shape = queries.shape();
  workers.for_each(shape.rows, [&](std::size_t query, unsigned /*worker*/) {
    std::vector<double> row(shape.cols);
    queries.read({static_cast<Row>(query), static_cast<Row>(query + 1)}, row.data());
  });
}

void replace_answers(GraphOutput output, std::size_t count, const std::vector<Row>& queries,
                     const OwnedResult& found) {
  for (std::size_t col = 0; col < output.k; ++col) {
    for (std::size_t i = 0; i < queries.size(); ++i)
      output.set(col * count + queries[i], found.at(i, col));
  }
}

void search_exactly(const Targets& targets, const QueryJob& given) {
  if (targets.search_parts && targets.search_parts(given)) return;
  const ScanJob masked(targets, given);
  const QueryJob& job = masked.get();
  if (targets.device_index.search_by_exact_index(job, static_cast<double>(targets.shape.rows)))
    return;
  const bool prunes = targets.kmeans.ivf_lists > 1 && job.queries.shape().rows >= kValidatedQueries;
  const std::size_t probes = prunes ? seed_probes(targets, job.queries.shape().rows) : 0;
  const auto sorted = targets.device_index.scan(job, probes);
  job.workers.progress().enter("starting lists");
  Problem problem =
      make_problem(targets, job, sorted->start_lists(job.output.k), sorted->ivf_lists());
  problem.probes = probes;
  seed_thresholds(problem);
  problem.progress.enter("scanning");
  solve_exactly(problem, problem.all_rows());
  problem.scan.write();
}

}  // namespace warpknn
