// For a query q with nearest centre a, and a row t with nearest centre b, the function
// f(x) = |x - b|^2 - |x - a|^2 is linear and f(t) <= 0. So t can be within `reach` of q only if
//
//   |q - b|^2 <= |q - a|^2 + 2 |a - b| reach,
//
// give or take the accumulation errors of the four scores.
#include "cuda/ivf/hyperplane_pruning.cuh"

#include <algorithm>

#include "cuda/block/pipeline.cuh"
#include "cuda/ivf/probe.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/tuning.cuh"
#include "cuda/warp/distance.cuh"
#include "cuda/warp/product.cuh"

namespace warpknn::cuda {
namespace {

/// A block tests this many centres against as many queries, which then fill one mask of bits.
constexpr unsigned kSide = 64;
using HyperplaneProduct = WarpProduct<1, kSide>;
constexpr unsigned kThreads = kSide / HyperplaneProduct::kRows * kWarp;
constexpr unsigned kStages = 2;

/// A bit for each of kSide queries that must visit one IVF list, and the place of the first of them
/// among that list's visits.
struct VisitMask {
  std::uint64_t bits;
  std::uint32_t before;
};

struct HyperplaneJob {
  ReducedRows queries;
  ReducedRows centres;
  const float* centre_scores;
  float accumulation;
  /// These three are indexed by slot.
  const Row* query_rows;
  const Candidate* assignments;
  const float* ceilings;
  std::uint32_t slots;
  /// The output. Both are indexed by IVF list, and `masks` then by slot / kSide.
  std::uint32_t* counts;
  ListView<VisitMask> masks;
};

/// The terms of the inequality above that depend only on the query. `base` is |q - a|^2 with its
/// error, and `own_list` is the IVF list whose centre is a.
struct Bound {
  float base;
  float reach;
  Row own_list;
};

__device__ inline Bound bound_of(const HyperplaneJob& job, std::uint32_t slot) {
  const Candidate own_centre = job.assignments[slot];
  const float reach = sqrtf(job.ceilings[slot]);
  const float own = -2 * job.queries.bias[job.query_rows[slot]];
  const float neighbour = sqrtf(own) + reach;
  const float norms = own + neighbour * neighbour - 2 * job.centres.bias[own_centre.position()];
  Bound bound;
  bound.base =
      own_centre.score() + 2 * job.accumulation * norms + 4 * float{ErrorModel::kUnderflow};
  bound.reach = reach;
  bound.own_list = own_centre.position();
  return bound;
}

__global__ __launch_bounds__(kThreads) void hyperplane_kernel(HyperplaneJob job) {
  __shared__ __align__(128) unsigned char panels[kStages][2 * kSide * kPanelRowBytes];
  __shared__ const __half* rows[2 * kSide];
  __shared__ __align__(8) float bias[kSide];
  __shared__ Bound bounds[kSide];
  const std::uint32_t mask_number = blockIdx.x % job.masks.width;
  const Row first_ivf_list = blockIdx.x / job.masks.width * kSide;
  if (threadIdx.x < kSide) {
    const std::uint32_t slot = min(mask_number * kSide + threadIdx.x, job.slots - 1);
    rows[threadIdx.x] = job.centres.row(min(first_ivf_list + threadIdx.x, job.centres.rows - 1));
    rows[kSide + threadIdx.x] = job.queries.row(job.query_rows[slot]);
    bias[threadIdx.x] = job.queries.bias[job.query_rows[slot]];
    bounds[threadIdx.x] = bound_of(job, slot);
  }
  __syncthreads();

  const unsigned warp_row = threadIdx.x / kWarp * HyperplaneProduct::kRows;
  HyperplaneProduct tile;
  tile.start(bias);
  std::uint32_t col = threadIdx.x % kPanelPieces * kPieceCols;
  block_pipeline(
      {job.centres.stride / kPanelCols, kStages},
      [&](unsigned stage) {
        for (unsigned row = threadIdx.x / kPanelPieces; row < 2 * kSide;
             row += kThreads / kPanelPieces) {
          copy_async<16>(panels[stage] + panel_offset(row, threadIdx.x % kPanelPieces),
                         rows[row] + col);
        }
        col += kPanelCols;
      },
      [&](unsigned stage) {
        tile.add(panels[stage] + warp_row * kPanelRowBytes, panels[stage] + kSide * kPanelRowBytes);
      });

#pragma unroll
  for (unsigned slot = 0; slot < HyperplaneProduct::kSlots; ++slot) {
    const Row ivf_list = first_ivf_list + warp_row + HyperplaneProduct::row_of(slot);
    if (ivf_list >= job.centres.rows) continue;
    const float squared = -2 * job.centres.bias[ivf_list];
    std::uint64_t bits = 0;
#pragma unroll
    for (unsigned value = 0; value < HyperplaneProduct::kValues; ++value) {
      const unsigned query = HyperplaneProduct::col_of(value);
      const Bound bound = bounds[query];
      const float apart = sqrtf(job.centre_scores[bound.own_list * job.centres.rows + ivf_list]) *
                          job.centres.score_slack();
      const float limit = bound.base + 2 * job.accumulation * squared + 2 * apart * bound.reach;
      // An infinite reach times no distance is NaN, which must not rule the IVF list out.
      const bool skips =
          fmaf(-2, tile.at(slot, value), squared) > limit * float{ErrorModel::kSlack};
      if (!skips && mask_number * kSide + query < job.slots) bits |= std::uint64_t{1} << query;
    }
    bits = warp_union<kQuad>(bits);
    if (lane() % kQuad != 0) continue;
    const std::uint32_t before = bits != 0 ? atomicAdd(&job.counts[ivf_list], __popcll(bits)) : 0;
    job.masks[ivf_list][mask_number] = {bits, before};
  }
}

/// The nearest centre to each slot's query.
CandidateLists score_own_lists(Context& context, const ScanState& state,
                               const Buffer<Row>& positions) {
  const ReducedRows queries = state.sides.queries.reduced.view();
  const ReducedRows centres = state.ivf_lists.centres.view();
  const ListId* ivf_lists = state.assignments.nearest.data();
  if (ivf_lists == nullptr) return nearest_centres(context, queries, centres, positions, 1);
  CandidateLists assignments(context, {positions.size(), 1});
  for_each<kTeam>(context.queue(), "score_own_lists", positions.size(),
                  [queries, centres, rows = positions.data(), ivf_lists,
                   out = assignments.view().entries] __device__(std::size_t slot) {
                    const Row ivf_list = ivf_lists[rows[slot]];
                    const float score = team_pair_score(queries.row(rows[slot]),
                                                        centres.row(ivf_list), centres.stride);
                    if (lane() % kTeam == 0) out[slot] = Candidate::make(score, ivf_list);
                  });
  return assignments;
}

/// The time that `work` takes, in units of one tile of a full task. A task with few queries still
/// has to read its targets, so it counts as at least half full.
double cost_of(const TaskList& work, std::uint32_t cols) {
  const double setting_up = tuning::kTaskCols / tuning::pair_cost(cols);
  double cost = 0;
  for (const BlockTask& task : work.tasks) {
    const double filled = static_cast<double>(task.queries.size()) / tuning::kScanQueries;
    cost += (task.tiles + setting_up) * std::max(filled, 0.5);
  }
  return cost;
}

/// Which queries must visit which IVF lists.
struct UnprunedLists {
  /// For each IVF list in turn, a VisitMask for every kSide slots.
  Buffer<VisitMask> masks;
  /// The number of queries that must visit each IVF list.
  std::vector<std::uint32_t> counts;
};

UnprunedLists test_hyperplanes(Context& context, const ScanState& state, const Buffer<Row>& queries,
                               const float* ceilings) {
  const ReducedRows centres = state.ivf_lists.centres.view();
  const auto width = static_cast<std::uint32_t>(ceil_div(queries.size(), kSide));
  const CandidateLists assignments = score_own_lists(context, state, queries);
  const Buffer<std::uint32_t> counts = zeros<std::uint32_t>(context, centres.rows);
  Buffer<VisitMask> masks(context, std::size_t{width} * centres.rows);
  HyperplaneJob job{};
  job.queries = state.sides.queries.reduced.view();
  job.centres = centres;
  job.centre_scores = state.ivf_lists.centre_scores.data();
  job.accumulation = static_cast<float>(state.sides.targets.error.accumulation);
  job.query_rows = queries.data();
  job.assignments = assignments.view().entries;
  job.ceilings = ceilings;
  job.slots = static_cast<std::uint32_t>(queries.size());
  job.counts = counts.data();
  job.masks = {masks.data(), width};
  Kernel("hyperplane", hyperplane_kernel)
      .launch(context.queue(), {width * ceil_div(centres.rows, kSide), kThreads}, job);
  return {std::move(masks), counts.to_host()};
}

}  // namespace

double hyperplane_pairs(Context& context, const ScanState& state, const Buffer<Row>& queries,
                        const float* ceilings) {
  const std::vector<std::uint32_t> counts =
      test_hyperplanes(context, state, queries, ceilings).counts;
  const std::vector<Row>& starts = state.ivf_lists.assignments.starts;
  double pairs = 0;
  for (std::size_t ivf_list = 0; ivf_list < counts.size(); ++ivf_list)
    pairs += static_cast<double>(counts[ivf_list]) * (starts[ivf_list + 1] - starts[ivf_list]);
  return pairs;
}

std::optional<Visits> prune_by_hyperplanes(Context& context, const ScanState& state,
                                           const Buffer<Row>& queries, const float* ceilings,
                                           const TaskList& without_pruning) {
  const ReducedRows centres = state.ivf_lists.centres.view();
  const auto width = static_cast<std::uint32_t>(ceil_div(queries.size(), kSide));
  const std::size_t scratch_bytes = context.scratch_share(tuning::kLaunchListBytes);
  if (sizeof(VisitMask) * width * centres.rows > scratch_bytes / 4) return std::nullopt;

  const UnprunedLists unpruned_lists = test_hyperplanes(context, state, queries, ceilings);
  std::vector<Row> starts{0};
  for (const std::uint32_t count : unpruned_lists.counts) starts.push_back(starts.back() + count);
  if (2 * sizeof(Row) * starts.back() > scratch_bytes / 2) return std::nullopt;
  Visits visits;
  visits.work = visit_ivf_lists(state.ivf_lists, starts);
  if (tuning::kGatheredCost * cost_of(visits.work, centres.cols) >
      cost_of(without_pruning, centres.cols))
    return std::nullopt;

  visits.slots = Buffer<Row>(context, starts.back());
  visits.queries = Buffer<Row>(context, starts.back());
  const Buffer<Row> device_starts(context, starts);
  for_each(context.queue(), "list_visits", unpruned_lists.masks.size(),
           [width, masks = unpruned_lists.masks.data(), starts = device_starts.data(),
            rows = queries.data(), slots = visits.slots.data(),
            out = visits.queries.data()] __device__(std::size_t i) {
             Row visit = starts[i / width] + masks[i].before;
             for (std::uint64_t bits = masks[i].bits; bits != 0; bits &= bits - 1, ++visit) {
               const Row slot = i % width * kSide + __ffsll(static_cast<long long>(bits)) - 1;
               slots[visit] = slot;
               out[visit] = rows[slot];
             }
           });
  return visits;
}

}  // namespace warpknn::cuda
