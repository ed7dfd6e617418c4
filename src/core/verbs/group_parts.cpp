#include "core/verbs/group_parts.h"

#include <algorithm>
#include <atomic>
#include <string>
#include <utility>

#include "core/backend/memory.h"
#include "core/base/loops.h"
#include "core/knn/recall.h"

namespace warpknn {
namespace {

/// Lets a call that runs on one of some `workers` be cancelled with them.
class NestedMonitor final : public Monitor {
 public:
  NestedMonitor(Workers& workers, unsigned worker) : workers_(workers), worker_(worker) {}

  void report(const std::string& /*phase*/, double /*fraction*/) override {
    workers_.checkpoint(worker_);
  }

 private:
  Workers& workers_;
  unsigned worker_;
};

}  // namespace

GroupParts divide_groups(const Backend& backend, Shape shape, Metric metric, GroupedSide targets,
                         GroupedSide queries) {
  const CostModel costs = backend.traits().in_norm(norm_of(metric)).costs;
  const double fixed_pairs =
      has_few_columns(shape.cols, metric) ? 0 : costs.descent_latency / costs.pair_columns(shape);
  const std::size_t room = MemoryPlan(backend).usable(2) / 4 * 3;
  GroupParts parts;
  std::size_t left = 0;
  std::size_t total = 0;
  for (Row group = 0; group < targets.grouping.sizes().size(); ++group) {
    const std::size_t rows = targets.grouping.sizes()[group];
    const std::size_t asking = queries.grouping.sizes()[group];
    if (rows == 0 || asking == 0) continue;
    // A batch compares all pairs. A group alone costs about a round of NN-descent for each query,
    // and a fixed amount besides.
    const double surplus =
        static_cast<double>(asking) * (static_cast<double>(rows) - costs.round_pairs);
    const std::size_t bytes = rows * targets.row_bytes + asking * queries.row_bytes;
    total += bytes;
    if (metric == Metric::inner_product || surplus > fixed_pairs || bytes > room) {
      parts.alone.push_back(group);
      continue;
    }
    if (parts.batches.empty() || bytes > left) {
      parts.batches.emplace_back();
      left = room;
    }
    parts.batches.back().push_back(group);
    left -= bytes;
  }
  // A GPU does one thing at a time. NN-descent may need several times the memory of a scan.
  parts.at_once = !backend.traits().leaves_host_idle && total <= room / 4;
  return parts;
}

void for_each_alone(Backend& backend, const GroupParts& parts, const Grouping& queries,
                    Workers& workers, const SolveAlone& solve) {
  std::vector<Row> order = count_up(parts.alone.size());
  if (!parts.at_once || order.size() < 2) {
    for (const Row number : order) solve(number, backend, workers);
    return;
  }
  const auto size = [&](Row number) -> std::size_t { return queries.sizes()[parts.alone[number]]; };
  std::stable_sort(order.begin(), order.end(), [&](Row a, Row b) { return size(a) > size(b); });
  std::size_t total = 0;
  for (const Row number : order) total += size(number);

  // A lane keeps the threads of its first group, and takes further groups as it finishes.
  std::vector<unsigned> lanes;
  for (unsigned left = workers.size(); left > 0 && lanes.size() < order.size();
       left -= lanes.back()) {
    lanes.push_back(std::max<std::size_t>(size(order[lanes.size()]) * workers.size() / total, 1));
  }
  workers.progress().enter("searching groups");
  std::atomic<std::size_t> next{lanes.size()};
  workers.for_each(lanes.size(), [&](std::size_t lane, unsigned worker) {
    NestedMonitor monitor(workers, worker);
    Workers own(lanes[lane], monitor);
    const auto device = backend.clone();
    for (std::size_t i = lane; i < order.size(); i = next++) solve(order[i], *device, own);
  });
}

std::size_t largest_group(const Grouping& grouping, const std::vector<Row>& groups) {
  Row most = 0;
  for (const Row group : groups) most = std::max(most, grouping.sizes()[group]);
  return most;
}

InputError in_whole_source(const InputError& error, const std::vector<Row>& rows) {
  if (error.bad.rows.empty()) return error;
  BadRows bad = error.bad;
  for (Row& row : bad.rows) row = rows[row];
  return InputError(std::move(bad), error.cause);
}

void copy_part(const PartResult& part, GraphOutput output, std::size_t rows, Workers& workers) {
  workers.progress().enter("writing the result");
  const Shape shape = part.found.shape();
  for_each_chunk({shape.rows, 1024}, workers, [&](std::size_t first, std::size_t end, unsigned) {
    for (std::size_t col = 0; col < shape.cols; ++col) {
      for (std::size_t i = first; i < end; ++i) {
        const Neighbour one = part.found.at(i, col);
        if (one.exists())
          output.set(col * rows + part.queries[i], {one.distance, part.targets[one.row]});
      }
    }
  });
}

double joint_recall(const Grouping& targets, const Grouping& queries, std::size_t others,
                    const std::vector<Row>& alone, const std::vector<double>& recalls) {
  const Row own = &targets == &queries ? 1 : 0;
  const auto neighbours = [&](std::size_t group) {
    const std::size_t rows = std::max(targets.sizes()[group], own) - own;
    return static_cast<double>(queries.sizes()[group] * std::min(rows, others));
  };
  double missed = 0;
  for (std::size_t i = 0; i < alone.size(); ++i) missed += (1 - recalls[i]) * neighbours(alone[i]);
  if (missed == 0) return 1;
  double all = 0;
  for (std::size_t group = 0; group < targets.sizes().size(); ++group) all += neighbours(group);
  return std::min(1 - missed / all, kBestSampledRecall);
}

}  // namespace warpknn
