#include "core/backend/scan_plan.h"

#include <algorithm>
#include <utility>

namespace warpknn {
namespace {

/// The distinct IVF lists that hold a run of ascending positions.
std::vector<std::size_t> ivf_lists_of(const Row* first, const Row* last, const IvfMap& ivf_lists) {
  std::vector<std::size_t> assignments;
  while (first != last) {
    const auto next_start =
        std::upper_bound(ivf_lists.query_starts.begin(), ivf_lists.query_starts.end(), *first);
    assignments.push_back(next_start - ivf_lists.query_starts.begin() - 1);
    first = std::lower_bound(first, last, *next_start);
  }
  return assignments;
}

/// Appends the IVF lists that any of `assignments` needs, joining adjacent ones into one range, and
/// points `task` at them.
void add_targets(const std::vector<std::size_t>& assignments, const IvfMap& ivf_lists,
                 std::vector<Range>& targets, ScanTask& task) {
  const std::size_t count = ivf_lists.count();
  task.targets.begin = targets.size();
  task.length = 0;
  for (std::size_t ivf_list = 0; ivf_list < count; ++ivf_list) {
    const Range rows{ivf_lists.starts[ivf_list], ivf_lists.starts[ivf_list + 1]};
    const auto unpruned_lists = [&](std::size_t own_list) {
      return ivf_lists.unpruned_lists.empty() ||
             ivf_lists.unpruned_lists[own_list * count + ivf_list] != 0;
    };
    if (rows.size() == 0 || std::none_of(assignments.begin(), assignments.end(), unpruned_lists))
      continue;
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

double IvfMap::pairs() const {
  double total = 0;
  for (std::size_t a = 0; a < count(); ++a) {
    const std::uint8_t* row = &unpruned_lists[a * count()];
    Row needed = 0;
    for (std::size_t b = 0, end = count(); b < end; ++b)
      needed += static_cast<Row>(row[b] != 0) * (starts[b + 1] - starts[b]);
    total += static_cast<double>(needed) * (query_starts[a + 1] - query_starts[a]);
  }
  return total;
}

ScanPlan plan_scan(std::vector<Row> queries, const IvfMap& ivf_lists, std::size_t task_rows) {
  ScanPlan plan{std::move(queries), {}, {}};
  const Row* rows = plan.queries.data();
  std::vector<std::size_t> last_assignments;
  ScanTask task{};
  while (task.queries.end < plan.queries.size()) {
    task.queries.begin = task.queries.end;
    task.queries.end = std::min(task.queries.begin + task_rows, plan.queries.size());
    auto assignments = ivf_lists_of(rows + task.queries.begin, rows + task.queries.end, ivf_lists);
    if (assignments != last_assignments) add_targets(assignments, ivf_lists, plan.targets, task);
    last_assignments = std::move(assignments);
    plan.tasks.push_back(task);
  }
  return plan;
}

}  // namespace warpknn
