#include "cpu/knn/division.h"

#include <algorithm>

#include "cpu/tuning.h"

namespace warpknn::cpu {
namespace {

std::vector<ScanItem> cut_tasks(const ScanPlan& plan, std::size_t longest) {
  std::vector<ScanItem> items;
  for (const ScanTask& task : plan.tasks) {
    const Pieces pieces(task.queries, longest, kMaxLanes);
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      items.push_back({{plan.queries.data() + pieces[i].begin, pieces[i].size()},
                       {plan.targets.data() + task.targets.begin, task.targets.size()}});
    }
  }
  return items;
}

/// The most queries in an item. With few targets, only the queries can occupy the threads.
std::size_t longest_item(const ScanState& state, const ScanPlan& plan, std::size_t width) {
  const bool few_targets = state.targets.members.size() < kBlockRows * state.workers.size();
  return std::clamp(kScratchCandidates / width, kLeastQueries,
                    few_targets ? fair_block(plan.queries.size(), state.workers) : kBlockRows);
}

Pieces cut_targets(const ScanState& state, const std::vector<ScanItem>& items) {
  const std::size_t targets = state.targets.members.size();
  const std::size_t threads = state.workers.size();
  if (threads == 1 || items.empty()) return {targets, targets};
  const std::size_t windows = ceil_div(kSharesPerThread * threads, items.size());
  const std::size_t least = rows_per_item(items[0].queries.size() * state.data.cols());
  return {targets, std::max({ceil_div(targets, windows), least, kBlockRows})};
}

}  // namespace

Division::Division(const ScanState& state, const ScanPlan& plan, std::size_t width)
    : items_(cut_tasks(plan, longest_item(state, plan, width))),
      windows_(cut_targets(state, items_)) {}

ScanShare Division::operator[](std::size_t i) const {
  const std::size_t item = i % items_.size();
  const Range window = windows_[i / items_.size()];
  ScanShare share = {item, items_[item].queries, {}};
  for (const Range range : items_[item].targets) {
    const Range common = {std::max(range.begin, window.begin), std::min(range.end, window.end)};
    if (common.begin < common.end) share.targets.push_back(common);
  }
  return share;
}

}  // namespace warpknn::cpu
