#include "cuda/knn/radius.cuh"

#include <algorithm>
#include <cfloat>
#include <numeric>

#include "core/verbs/radius.h"
#include "cuda/base/variable_output.cuh"
#include "cuda/knn/exact.cuh"
#include "cuda/knn/scan.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/transfer.cuh"
#include "cuda/tuning.cuh"
#include "cuda/warp/distance.cuh"
#include "cuda/warp/partition.cuh"

namespace warpknn::cuda {
namespace {

/// The device memory for each candidate pair, until it has been downloaded.
constexpr std::size_t kPairBytes = sizeof(Row) + sizeof(Match);

struct IsWithin {
  double radius;

  __device__ bool operator()(const Match& match) const { return match.distance <= radius; }
};

/// For each of the plan's queries, the highest score that a row within the radius can have.
Buffer<float> radius_ceilings(Context& context, const Sides& sides, const Buffer<Row>& queries,
                              double radius) {
  Buffer<float> ceilings(context, queries.size());
  for_each(context.queue(), "radius_ceilings", queries.size(),
           [reach = sides.targets.scaling.reduced_distance(radius), error = sides.targets.error,
            norms = sides.queries.norms.data(), rows = queries.data(),
            out = ceilings.data()] __device__(std::size_t i) {
             out[i] = __double2float_ru(fmin(error.ceiling(norms[rows[i]], reach), FLT_MAX));
           });
  return ceilings;
}

/// The candidate pairs of `slots` queries. Slot s has the targets from `starts[s]` on.
struct CandidatePairs {
  const Row* queries;
  Row slots;
  const std::size_t* starts;
  const Row* targets;
};

/// Computes the distances of some `pairs` of the candidates in double. `View` is a SidesView.
template <typename View>
void measure_pairs(const Queue& queue, View sides, CandidatePairs candidates, Range pairs,
                   Match* matches) {
  for_each<kTeam>(queue, "measure_pairs", pairs.size(), [=] __device__(std::size_t item) {
    const std::size_t pair = pairs.begin + item;
    const auto starts_by_then = [&](std::uint32_t i) { return candidates.starts[i] <= pair; };
    const Row slot = partition_point({1, candidates.slots}, starts_by_then) - 1;
    const Row query = sides.queries.source_rows[candidates.queries[slot]];
    const Row row = sides.targets.source_rows[candidates.targets[pair]];
    const double squared =
        team_squared(sides.queries.stored[query], sides.targets.stored[row], sides.scaling);
    if (lane() % kTeam == 0) matches[pair] = {query, row, sides.scaling.distance(squared)};
  });
}

/// Scans once to count each query's candidates. Then scans again to store them, for as many queries
/// at a time as memory allows.
class RangeCollector {
 public:
  RangeCollector(Context& context, Workers& workers, const Sides& sides, const RadiusScan& job)
      : context_(context),
        workers_(workers),
        sides_(sides),
        job_(job),
        queries_(context, job.plan.queries),
        ceilings_(radius_ceilings(context, sides, queries_, job.radius)),
        counts_(zeros<std::uint32_t>(context, queries_.size())) {}

  void run() {
    scan_plan(job_.plan, {counts_.data(), nullptr, nullptr});
    const Lengths counts = counts_.to_host();
    counts_.fill_bytes(0);

    std::vector<std::size_t> starts(counts.size());
    ScanPlan plan = job_.plan;
    const std::size_t capacity = context_.scratch_share(tuning::kLaunchListBytes) / kPairBytes;
    const std::vector<RowBatch> batches = batch_rows(counts, capacity);
    for (const RowBatch& batch : batches) {
      std::exclusive_scan(counts.begin() + batch.rows.begin, counts.begin() + batch.rows.end,
                          starts.begin() + batch.rows.begin, std::size_t{0});
    }
    const Buffer<std::size_t> places(context_, starts);
    for (const RowBatch& batch : batches) {
      if (batch.items == 0) continue;
      const Buffer<Row> targets(context_, batch.items);
      plan.tasks = tasks_of(batch.rows);
      scan_plan(plan, {counts_.data(), places.data(), targets.data()});
      const Row first = batch.rows.begin;
      decide({queries_.data() + first, batch.rows.size(), places.data() + first, targets.data()},
             batch.items);
    }
  }

 private:
  /// The plan's tasks, cut down to some of its queries.
  std::vector<ScanTask> tasks_of(Range queries) const {
    const std::vector<ScanTask>& all = job_.plan.tasks;
    auto task = std::partition_point(all.begin(), all.end(), [&](const ScanTask& each) {
      return each.queries.end <= queries.begin;
    });
    std::vector<ScanTask> tasks;
    for (; task != all.end() && task->queries.begin < queries.end; ++task) tasks.push_back(*task);
    tasks.front().queries.begin = queries.begin;
    tasks.back().queries.end = queries.end;
    return tasks;
  }

  /// The counts and starts of `range_output` have an entry for each of the plan's queries.
  void scan_plan(const ScanPlan& plan, RangeOutput range_output) const {
    const BatchLimits limits =
        launch_limits(context_.queue(), sides_, tuning::scan_launch_cost(sides_.allowed.norm));
    for (std::size_t task = 0; task < plan.tasks.size();) {
      const Batch batch = next_batch(plan, task, limits);
      const Row first = batch.queries.begin;
      Scan inputs{sides_.queries.reduced.view(), sides_.allowed, queries_.data() + first};
      inputs.ceilings = ceilings_.data() + first;
      inputs.range_output = range_output;
      inputs.range_output.counts += first;
      if (range_output.targets != nullptr) inputs.range_output.starts += first;
      scan(context_, inputs, batch.work);
      context_.checkpoint(static_cast<double>(batch.queries.end) /
                          static_cast<double>(queries_.size()));
    }
  }

  /// Measures the candidate pairs in double, and hands over those within the radius.
  void decide(CandidatePairs candidates, std::size_t pairs) const {
    const Buffer<Match> matches(context_, pairs);
    const double step = context_.queue().budget(tuning::kBruteForceLaunchCost) / 4 /
                        static_cast<double>(sides_.targets.shape.cols);
    context_.in_slices(pairs, step, [&](Range some) {
      sides_.with_view([&](auto view) {
        measure_pairs(context_.queue(), view, candidates, some, matches.data());
      });
    });
    const std::size_t count = compact(context_, matches.data(), pairs, IsWithin{job_.radius});
    fetch<Match>(context_, workers_, {{matches.data(), count}},
                 [&](Slice<Match> found) { job_.take(found.items, found.count); });
  }

  Context& context_;
  Workers& workers_;
  const Sides& sides_;
  const RadiusScan& job_;
  Buffer<Row> queries_;
  Buffer<float> ceilings_;
  Buffer<std::uint32_t> counts_;
};

}  // namespace

void find_within(Context& context, Workers& workers, const Sides& sides, const RadiusScan& scan) {
  RangeCollector(context, workers, sides, scan).run();
}

}  // namespace warpknn::cuda
