#include "core/exact.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace warpknn {

std::vector<Row> Problem::all_rows() const {
  std::vector<Row> rows(shape.rows);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

Fallbacks solve_exactly(Problem& problem, std::vector<Row> rows) {
  const auto plan = [&] {
    return plan_scan(std::move(rows), problem.cells, problem.traits.task_rows);
  };
  // A list with a slot for every row is never full, and so is always certified.
  const auto width = [&](std::size_t spare) {
    return std::min(round_up(problem.others + problem.others / 8 + spare, 32), problem.shape.rows);
  };

  Fallbacks fallbacks;
  if (!rows.empty()) rows = problem.engine.answer_by_scan(plan(), width(16));
  fallbacks.rescanned = rows.size();
  if (!rows.empty()) rows = problem.engine.answer_by_scan(plan(), width(256));
  fallbacks.direct = rows.size();
  if (!rows.empty()) problem.engine.answer_directly(plan());
  return fallbacks;
}

}  // namespace warpknn
