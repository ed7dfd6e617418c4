#include "cuda/knn/tasks.cuh"

#include <algorithm>
#include <utility>

namespace warpknn::cuda {
namespace {

using tuning::kScanQueries;
using tuning::kScanTile;

constexpr std::size_t kMaxParts = 256;
/// The overhead of a part, as a number of scanned rows: it may have to fill its lists from nothing.
constexpr double kPartRows = 2048;

/// Appends a task that has no targets yet.
void start_task(TaskList& work, Range queries, std::uint32_t first_list) {
  BlockTask& task = work.tasks.emplace_back();
  task.queries = queries;
  task.targets.begin = task.targets.end = static_cast<std::uint32_t>(work.targets.size());
  task.first_list = first_list;
}

/// Gives the latest task some more targets.
void extend_task(TaskList& work, Range rows) {
  work.targets.push_back(rows);
  ++work.tasks.back().targets.end;
  work.tasks.back().tiles += ceil_div(rows.size(), kScanTile);
}

/// Deals a task's targets out to the batch's parts, in whole tiles.
void add_parts(const ScanPlan& plan, const ScanTask& task, Batch& batch) {
  const Range slots{task.queries.begin - batch.queries.begin,
                    task.queries.end - batch.queries.begin};
  const auto share = static_cast<Row>(round_up(ceil_div(task.length, batch.parts), kScanTile));
  std::uint32_t part = 0;
  Row left = 0;
  for (std::uint32_t target = task.targets.begin; target < task.targets.end; ++target) {
    for (Range rest = plan.targets[target]; rest.size() > 0;) {
      if (left == 0) {
        start_task(batch.work, slots, part++ * batch.queries.size());
        left = share;
      }
      const Row taken = std::min(left, rest.size());
      extend_task(batch.work, {rest.begin, rest.begin + taken});
      rest.begin += taken;
      left -= taken;
    }
  }
}

/// The number of parts, up to `most`, with which `tasks` of about `rows` each end soonest.
std::size_t count_parts(std::size_t tasks, double rows, std::size_t most,
                        const BatchLimits& limits) {
  const auto time = [&](std::size_t parts) {
    const auto waves = static_cast<double>(ceil_div(tasks * parts, limits.concurrent_tasks));
    // A wave is as many tasks as run at once. Pruning gives them different lengths, so part of the
    // device idles in the last one.
    const double ragged = waves > 1 ? 0.5 : 0;
    return (waves + ragged) * (rows / static_cast<double>(parts) + kPartRows);
  };
  // Start from enough parts that the queries of all the tasks that run at once fit the L2 cache.
  std::size_t best = std::min(
      ceil_div(limits.concurrent_tasks, std::min(limits.cached_tasks, limits.concurrent_tasks)),
      std::max<std::size_t>(std::min(most, static_cast<std::size_t>(rows / kPartRows)), 1));
  for (std::size_t parts = best + 1; parts <= most; ++parts) {
    if (time(parts) < 0.98 * time(best)) best = parts;
  }
  return best;
}

}  // namespace

void TaskList::add_product(Range queries, Range rows, Row task_queries) {
  if (rows.size() == 0) return;
  const auto target = static_cast<std::uint32_t>(targets.size());
  BlockTask task{};
  task.targets = {target, target + 1};
  task.tiles = static_cast<std::uint32_t>(ceil_div(rows.size(), kScanTile));
  targets.push_back(rows);
  for (Row first = queries.begin; first < queries.end; first += task_queries) {
    task.queries = {first, std::min(first + task_queries, queries.end)};
    tasks.push_back(task);
  }
}

TaskList TaskList::cut_to(Range tiles) const {
  TaskList cut;
  for (const BlockTask& task : tasks) {
    start_task(cut, task.queries, task.first_list);
    std::uint32_t passed = 0;
    for (std::uint32_t target = task.targets.begin; target < task.targets.end; ++target) {
      const Range rows = targets[target];
      const auto end = static_cast<std::uint32_t>(passed + ceil_div(rows.size(), kScanTile));
      const Range own{std::clamp(tiles.begin, passed, end) - passed,
                      std::clamp(tiles.end, passed, end) - passed};
      passed = end;
      if (own.size() == 0) continue;
      extend_task(cut, {rows.begin + own.begin * kScanTile,
                        std::min(rows.begin + own.end * kScanTile, rows.end)});
    }
    if (cut.tasks.back().tiles == 0) cut.tasks.pop_back();
  }
  return cut;
}

Batch next_batch(const ScanPlan& plan, std::size_t& first_task, const BatchLimits& limits) {
  const std::size_t begin = first_task;
  Batch batch;
  batch.queries.begin = plan.tasks[begin].queries.begin;
  double pairs = 0;
  do {
    const ScanTask& task = plan.tasks[first_task++];
    batch.queries.end = task.queries.end;
    pairs += static_cast<double>(kScanQueries) * task.length;
  } while (first_task < plan.tasks.size() && pairs < limits.pairs &&
           batch.queries.size() + kScanQueries <= limits.lists);

  const std::size_t tasks = first_task - begin;
  batch.parts = count_parts(tasks, pairs / kScanQueries / static_cast<double>(tasks),
                            std::min(limits.lists / batch.queries.size(), kMaxParts), limits);
  for (std::size_t task = begin; task < first_task; ++task)
    add_parts(plan, plan.tasks[task], batch);
  // Blocks that run together then share queries and rows, through the L2 cache.
  const auto place = [&](const BlockTask& task) {
    return std::pair(task.queries.begin / kScanQueries / limits.cached_tasks, task.first_list);
  };
  std::stable_sort(batch.work.tasks.begin(), batch.work.tasks.end(),
                   [&](const BlockTask& a, const BlockTask& b) { return place(a) < place(b); });
  return batch;
}

}  // namespace warpknn::cuda
