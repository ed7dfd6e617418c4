#include "core/knn/exact.h"

#include <algorithm>
#include <utility>

#include "core/base/loops.h"
#include "core/knn/recall.h"

namespace warpknn {

bool is_worth_approximating(std::size_t cols, Metric metric, double target) {
  return !has_few_columns(cols, metric) && target <= kBestSampledRecall;
}

std::vector<Row> Problem::all_rows() const { return count_up(queries()); }

void seed_thresholds(Problem& problem) {
  // With one IVF list, a probe would be the whole scan.
  if (problem.ivf_lists.count() > 1) problem.scan.probe({0, static_cast<Row>(problem.probes)});
  problem.progress.enter("pruning cells");
  problem.prune();
}

double exact_pairs(Problem& problem) {
  const auto queries = static_cast<double>(problem.queries());
  const double by_ivf_list = problem.ivf_lists.unpruned_lists.empty()
                                 ? queries * static_cast<double>(problem.shape.rows)
                                 : problem.ivf_lists.pairs();
  if (problem.ivf_lists.count() == 1 || problem.norm == Norm::l0) return by_ivf_list;
  const std::vector<Row> sample = draw_sample(256, problem.queries(), 0);
  const double each = problem.scan.unpruned_pairs(sample) / static_cast<double>(sample.size());
  // Hyperplane pruning itself scores every centre.
  const auto centres = static_cast<double>(problem.ivf_lists.count());
  return std::min(by_ivf_list, queries * (each * problem.traits.costs.unpruned_pair + centres));
}

Fallbacks solve_exactly(Problem& problem, std::vector<Row> rows) {
  const auto plan = [&] {
    return plan_scan(std::move(rows), problem.ivf_lists, problem.traits.task_rows);
  };
  // A list with more slots than there are rows is never full, and so is always certified.
  const auto width = [&](std::size_t spare) {
    return std::min(round_up(problem.others + problem.others / 8 + spare, 32),
                    problem.shape.rows + 1);
  };

  // The spare slots must hold every row that scores within the rounding error of the last
  // neighbour. That error grows with the columns, and such rows with the size of the data.
  const std::size_t spare =
      std::clamp<std::size_t>(std::min(problem.shape.cols / 64, problem.shape.rows / 256), 16, 256);

  Fallbacks fallbacks;
  if (!rows.empty()) rows = problem.scan.answer_by_scan(plan(), width(spare));
  fallbacks.rescanned = rows.size();
  if (!rows.empty())
    rows = problem.scan.answer_by_scan(plan(), width(std::max<std::size_t>(256, 4 * spare)));
  fallbacks.brute_force = rows.size();
  if (rows.empty()) return fallbacks;
  // Brute force is so slow that even a few rows repay pruning.
  if (problem.ivf_lists.unpruned_lists.empty()) problem.prune();
  problem.scan.answer_by_brute_force(plan());
  return fallbacks;
}

Fallbacks solve_rest(Problem& problem, std::vector<Row> rows) {
  if (rows.empty()) return {};
  problem.progress.enter("scanning");
  if (rows.size() >= problem.traits.pruned_queries * problem.ivf_lists.count()) problem.prune();
  return solve_exactly(problem, std::move(rows));
}

}  // namespace warpknn
