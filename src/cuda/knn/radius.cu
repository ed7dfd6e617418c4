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
  std::size_t count;  ///< of all pairs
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

/// The plan's tasks, cut down to some of its queries.
std::vector<ScanTask> tasks_of(const ScanPlan& plan, Range queries) {
  auto task = std::partition_point(plan.tasks.begin(), plan.tasks.end(), [&](const ScanTask& each) {
    return each.queries.end <= queries.begin;
  });
  std::vector<ScanTask> tasks;
  for (; task != plan.tasks.end() && task->queries.begin < queries.end; ++task)
    tasks.push_back(*task);
  tasks.front().queries.begin = queries.begin;
  tasks.back().queries.end = queries.end;
  return tasks;
}

/// Runs the plan's tasks. The arrays of `whole` have an entry for each of the plan's queries.
void scan_plan(Context& context, const Sides& sides, const ScanPlan& plan, const Scan& whole) {
  const BatchLimits limits =
      launch_limits(context.queue(), sides, tuning::scan_launch_cost(sides.allowed.norm));
  for (std::size_t task = 0; task < plan.tasks.size();) {
    const Batch batch = next_batch(plan, task, limits);
    const Row first = batch.queries.begin;
    Scan part = whole;
    part.query_rows += first;
    part.ceilings += first;
    part.range_output.counts += first;
    if (part.range_output.targets != nullptr) part.range_output.starts += first;
    scan(context, part, batch.work);
    context.checkpoint(batch.queries.end / static_cast<double>(plan.queries.size()));
  }
}

/// Measures the candidate pairs in double, and passes on those within the radius.
void decide(Context& context, Workers& workers, const Sides& sides, const RadiusScan& job,
            CandidatePairs candidates) {
  const Buffer<Match> matches(context, candidates.count);
  const double step = context.queue().budget(tuning::kBruteForceLaunchCost) / 4 /
                      static_cast<double>(sides.targets.shape.cols);
  context.in_slices(candidates.count, step, [&](Range some) {
    sides.with_view(
        [&](auto view) { measure_pairs(context.queue(), view, candidates, some, matches.data()); });
  });
  const std::size_t count = compact(context, matches.data(), matches.size(), IsWithin{job.radius});
  fetch<Match>(context, workers, {{matches.data(), count}},
               [&](Slice<Match> found) { job.take(found.items, found.count); });
}

}  // namespace

// Scans once to count each query's candidates. Then scans again to store them, for as many queries
// at a time as memory allows.
void find_within(Context& context, Workers& workers, const Sides& sides, const RadiusScan& job) {
  const Buffer<Row> queries(context, job.plan.queries);
  const Buffer<float> ceilings = radius_ceilings(context, sides, queries, job.radius);
  Buffer<std::uint32_t> device_counts = zeros<std::uint32_t>(context, queries.size());
  Scan whole{sides.queries.reduced.view(), sides.allowed, queries.data()};
  whole.ceilings = ceilings.data();
  whole.range_output.counts = device_counts.data();
  scan_plan(context, sides, job.plan, whole);
  const Lengths counts = device_counts.to_host();
  device_counts.fill_bytes(0);

  std::vector<std::size_t> starts(counts.size());
  ScanPlan plan = job.plan;
  const std::size_t capacity = context.scratch_share(tuning::kLaunchListBytes) / kPairBytes;
  const std::vector<RowBatch> batches = batch_rows(counts, capacity);
  for (const RowBatch& batch : batches) {
    std::exclusive_scan(counts.begin() + batch.rows.begin, counts.begin() + batch.rows.end,
                        starts.begin() + batch.rows.begin, std::size_t{0});
  }
  const Buffer<std::size_t> places(context, starts);
  whole.range_output.starts = places.data();
  for (const RowBatch& batch : batches) {
    if (batch.items == 0) continue;
    const Buffer<Row> targets(context, batch.items);
    whole.range_output.targets = targets.data();
    plan.tasks = tasks_of(job.plan, batch.rows);
    scan_plan(context, sides, plan, whole);
    const Row first = batch.rows.begin;
    decide(context, workers, sides, job,
           {queries.data() + first, batch.rows.size(), places.data() + first, targets.data(),
            batch.items});
  }
}

}  // namespace warpknn::cuda
