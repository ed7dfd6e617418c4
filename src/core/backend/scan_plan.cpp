#include "core/backend/scan_plan.h"

#include <algorithm>
#include <utility>

namespace warpknn {
namespace {

/// The distinct cells that hold a run of ascending positions.
std::vector<std::size_t> cells_of(const Row* first, const Row* last, const CellMap& cells) {
  std::vector<std::size_t> homes;
  while (first != last) {
    const auto next_start =
        std::upper_bound(cells.query_starts.begin(), cells.query_starts.end(), *first);
    homes.push_back(next_start - cells.query_starts.begin() - 1);
    first = std::lower_bound(first, last, *next_start);
  }
  return homes;
}

/// Appends the cells that any of `homes` needs, merging neighbours, and points `task` at them.
void add_targets(const std::vector<std::size_t>& homes, const CellMap& cells,
                 std::vector<Range>& targets, ScanTask& task) {
  const std::size_t count = cells.count();
  task.targets.begin = targets.size();
  task.length = 0;
  for (std::size_t cell = 0; cell < count; ++cell) {
    const Range rows{cells.starts[cell], cells.starts[cell + 1]};
    const auto needs = [&](std::size_t home) {
      return cells.needs.empty() || cells.needs[home * count + cell] != 0;
    };
    if (rows.size() == 0 || std::none_of(homes.begin(), homes.end(), needs)) continue;
    if (task.length > 0 && targets.back().end == rows.begin) {
      targets.back().end = rows.end;
    } else {
      targets.push_back(rows);
    }
    task.length += rows.size();
  }
  task.targets.end = targets.size();
}

}  // namespace

double CellMap::pairs() const {
  double total = 0;
  for (std::size_t a = 0; a < count(); ++a) {
    const std::uint8_t* row = &needs[a * count()];
    Row needed = 0;
    for (std::size_t b = 0, end = count(); b < end; ++b)
      needed += static_cast<Row>(row[b] != 0) * (starts[b + 1] - starts[b]);
    total += static_cast<double>(needed) * (query_starts[a + 1] - query_starts[a]);
  }
  return total;
}

ScanPlan plan_scan(std::vector<Row> queries, const CellMap& cells, std::size_t task_rows) {
  ScanPlan plan{std::move(queries), {}, {}};
  const Row* rows = plan.queries.data();
  std::vector<std::size_t> last_homes;
  ScanTask task{};
  while (task.queries.end < plan.queries.size()) {
    task.queries.begin = task.queries.end;
    task.queries.end = std::min(task.queries.begin + task_rows, plan.queries.size());
    auto homes = cells_of(rows + task.queries.begin, rows + task.queries.end, cells);
    if (homes != last_homes) add_targets(homes, cells, plan.targets, task);
    last_homes = std::move(homes);
    plan.tasks.push_back(task);
  }
  return plan;
}

}  // namespace warpknn
