#include "cuda/tasks.cuh"

#include <algorithm>

#include "cuda/tuning.cuh"

namespace warpknn::cuda {
namespace {

using tuning::kScanTile;

/// With this many tasks for each resident block, the last ones leave the device idle only briefly.
constexpr std::size_t kWaves = 8;
constexpr std::size_t kMaxParts = 64;
/// Each part may have to fill its lists from nothing, which fewer rows than this do not repay.
constexpr double kPartRows = 8192;

/// Deals a task's rows out to the batch's parts, in whole tiles.
void add_parts(const ScanPlan& plan, const ScanTask& task, Batch& batch) {
  const Range slots{task.queries.begin - batch.queries.begin,
                    task.queries.end - batch.queries.begin};
  const auto share = static_cast<Row>(round_up(ceil_div(task.length, batch.parts), kScanTile));
  TaskList& work = batch.work;
  std::uint32_t part = 0;
  Row room = 0;
  for (std::uint32_t target = task.targets.begin; target < task.targets.end; ++target) {
    for (Range rest = plan.targets[target]; rest.size() > 0;) {
      if (room == 0) {
        const auto next = static_cast<std::uint32_t>(work.targets.size());
        work.tasks.push_back({slots, {next, next}, 0, part++ * batch.queries.size()});
        room = share;
      }
      const Row taken = std::min(room, rest.size());
      work.targets.push_back({rest.begin, rest.begin + taken});
      ++work.tasks.back().targets.end;
      work.tasks.back().tiles += ceil_div(taken, kScanTile);
      rest.begin += taken;
      room -= taken;
    }
  }
}

}  // namespace

void TaskList::add_product(Range queries, Range rows) {
  if (rows.size() == 0) return;
  const auto target = static_cast<std::uint32_t>(targets.size());
  const auto tiles = static_cast<std::uint32_t>(ceil_div(rows.size(), kScanTile));
  targets.push_back(rows);
  for (Row first = queries.begin; first < queries.end; first += kScanTile) {
    tasks.push_back(
        {{first, std::min(first + kScanTile, queries.end)}, {target, target + 1}, tiles, 0});
  }
}

Batch next_batch(const ScanPlan& plan, std::size_t& first_task, const BatchLimits& limits) {
  const std::size_t begin = first_task;
  Batch batch;
  batch.queries.begin = plan.tasks[begin].queries.begin;
  double pairs = 0;
  do {
    const ScanTask& task = plan.tasks[first_task++];
    batch.queries.end = task.queries.end;
    pairs += static_cast<double>(kScanTile) * task.length;
  } while (first_task < plan.tasks.size() && pairs < limits.pairs &&
           batch.queries.size() + kScanTile <= limits.lists);

  const std::size_t tasks = first_task - begin;
  const auto worthwhile = static_cast<std::size_t>(pairs / kScanTile / kPartRows) / tasks;
  const std::size_t wanted = std::clamp(worthwhile, ceil_div(limits.resident_blocks, tasks),
                                        ceil_div(kWaves * limits.resident_blocks, tasks));
  batch.parts =
      std::clamp<std::size_t>(limits.lists / batch.queries.size(), 1, std::min(wanted, kMaxParts));
  for (std::size_t task = begin; task < first_task; ++task)
    add_parts(plan, plan.tasks[task], batch);
  // Blocks that run together then read the same rows, through the L2 cache.
  std::stable_sort(
      batch.work.tasks.begin(), batch.work.tasks.end(),
      [](const BlockTask& a, const BlockTask& b) { return a.first_list < b.first_list; });
  return batch;
}

}  // namespace warpknn::cuda
