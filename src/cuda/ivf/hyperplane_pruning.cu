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

/// A block tests this many centres against as many queries, which then fill one word of bits.
constexpr unsigned kSide = 64;
using SieveProduct = WarpProduct<1, kSide>;
constexpr unsigned kThreads = kSide / SieveProduct::kRows * kWarp;
constexpr unsigned kStages = 2;

/// Which of kSide queries need one cell, and how many queries had been counted for it before.
struct Word {
  std::uint64_t bits;
  std::uint32_t before;
};

struct SieveJob {
  FilterRows queries;
  FilterRows centres;
  const float* gaps;
  float accumulation;
  /// By slot.
  const Row* query_rows;
  const Candidate* homes;
  const float* ceilings;
  std::uint32_t slots;
  /// By cell, and `words` then by slot.
  std::uint32_t* counts;
  ListView<Word> words;
};

/// The side of the inequality that does not depend on b, and what it takes to complete it.
struct Bound {
  float base;
  float reach;
  Row home;
};

__device__ inline Bound bound_of(const SieveJob& job, std::uint32_t slot) {
  const Candidate home = job.homes[slot];
  const float reach = sqrtf(job.ceilings[slot]);
  const float own = -2 * job.queries.bias[job.query_rows[slot]];
  const float neighbour = sqrtf(own) + reach;
  const float norms = own + neighbour * neighbour - 2 * job.centres.bias[home.position()];
  return {home.score() + 2 * job.accumulation * norms + 4 * float{ErrorModel::kUnderflow}, reach,
          home.position()};
}

__global__ __launch_bounds__(kThreads) void sieve_kernel(SieveJob job) {
  __shared__ __align__(128) unsigned char panels[kStages][2 * kSide * kPanelRowBytes];
  __shared__ const __half* rows[2 * kSide];
  __shared__ __align__(8) float bias[kSide];
  __shared__ Bound bounds[kSide];
  const std::uint32_t word = blockIdx.x % job.words.width;
  const Row first_cell = blockIdx.x / job.words.width * kSide;
  if (threadIdx.x < kSide) {
    const std::uint32_t slot = min(word * kSide + threadIdx.x, job.slots - 1);
    rows[threadIdx.x] = job.centres.row(min(first_cell + threadIdx.x, job.centres.rows - 1));
    rows[kSide + threadIdx.x] = job.queries.row(job.query_rows[slot]);
    bias[threadIdx.x] = job.queries.bias[job.query_rows[slot]];
    bounds[threadIdx.x] = bound_of(job, slot);
  }
  __syncthreads();

  const unsigned warp_row = threadIdx.x / kWarp * SieveProduct::kRows;
  SieveProduct tile;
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
  for (unsigned slot = 0; slot < SieveProduct::kSlots; ++slot) {
    const Row cell = first_cell + warp_row + SieveProduct::row_of(slot);
    if (cell >= job.centres.rows) continue;
    const float squared = -2 * job.centres.bias[cell];
    std::uint64_t bits = 0;
#pragma unroll
    for (unsigned value = 0; value < SieveProduct::kValues; ++value) {
      const unsigned query = SieveProduct::col_of(value);
      const Bound bound = bounds[query];
      const float apart =
          sqrtf(job.gaps[bound.home * job.centres.rows + cell]) * job.centres.gap_slack();
      const float room = bound.base + 2 * job.accumulation * squared + 2 * apart * bound.reach;
      // An infinite reach times no distance is NaN, which must not rule the cell out.
      const bool skips = fmaf(-2, tile.at(slot, value), squared) > room * float{ErrorModel::kSlack};
      if (!skips && word * kSide + query < job.slots) bits |= std::uint64_t{1} << query;
    }
    bits = warp_union<kQuad>(bits);
    if (lane() % kQuad != 0) continue;
    job.words[cell][word] = {bits, bits != 0 ? atomicAdd(&job.counts[cell], __popcll(bits)) : 0};
  }
}

/// The nearest centre to each slot's query.
CandidateLists score_homes(Context& context, const Sieve& sieve) {
  const FilterRows queries = sieve.sides.queries.filter.view();
  const FilterRows centres = sieve.cells.centres.view();
  if (sieve.homes == nullptr) return nearest_centres(context, queries, centres, sieve.queries, 1);
  CandidateLists homes(context, {sieve.queries.size(), 1});
  for_each<kTeam>(context.queue(), "score_homes", sieve.queries.size(),
                  [queries, centres, rows = sieve.queries.data(), cells = sieve.homes,
                   out = homes.view().entries] __device__(std::size_t slot) {
                    const Row cell = cells[rows[slot]];
                    const float gap =
                        team_gap(queries.row(rows[slot]), centres.row(cell), centres.stride);
                    if (lane() % kTeam == 0) out[slot] = Candidate::make(gap, cell);
                  });
  return homes;
}

/// In tiles of a full task. A task with few queries is still bound by reading its targets.
double cost_of(const TaskList& work, std::uint32_t cols) {
  const double setting_up = tuning::kTaskCols / tuning::pair_cost(cols);
  double cost = 0;
  for (const BlockTask& task : work.tasks) {
    const double filled = static_cast<double>(task.queries.size()) / tuning::kScanQueries;
    cost += (task.tiles + setting_up) * std::max(filled, 0.5);
  }
  return cost;
}

/// Which queries need which cells.
struct Needs {
  /// For each cell in turn, a Word for every kSide slots.
  Buffer<Word> words;
  /// The number of queries that need each cell.
  std::vector<std::uint32_t> counts;
};

Needs test_bisectors(Context& context, const Sieve& sieve) {
  const FilterRows centres = sieve.cells.centres.view();
  const auto slots = static_cast<std::uint32_t>(sieve.queries.size());
  const auto width = static_cast<std::uint32_t>(ceil_div(slots, kSide));
  const CandidateLists homes = score_homes(context, sieve);
  const Buffer<std::uint32_t> counts = zeros<std::uint32_t>(context, centres.rows);
  Buffer<Word> words(context, std::size_t{width} * centres.rows);
  Kernel("sieve", sieve_kernel)
      .launch(context.queue(), {width * ceil_div(centres.rows, kSide), kThreads},
              {sieve.sides.queries.filter.view(),
               centres,
               sieve.cells.gaps.data(),
               static_cast<float>(sieve.sides.targets.error.accumulation),
               sieve.queries.data(),
               homes.view().entries,
               sieve.ceilings,
               slots,
               counts.data(),
               {words.data(), width}});
  return {std::move(words), counts.to_host()};
}

}  // namespace

double sifted_pairs(Context& context, const Sieve& sieve) {
  const std::vector<std::uint32_t> counts = test_bisectors(context, sieve).counts;
  const std::vector<Row>& starts = sieve.cells.homes.starts;
  double pairs = 0;
  for (std::size_t cell = 0; cell < counts.size(); ++cell)
    pairs += static_cast<double>(counts[cell]) * (starts[cell + 1] - starts[cell]);
  return pairs;
}

std::optional<Visits> sift(Context& context, const Sieve& sieve, const TaskList& unsifted) {
  const FilterRows centres = sieve.cells.centres.view();
  const auto width = static_cast<std::uint32_t>(ceil_div(sieve.queries.size(), kSide));
  const std::size_t room = context.scratch_share(tuning::kLaunchListBytes);
  if (sizeof(Word) * width * centres.rows > room / 4) return std::nullopt;

  const Needs needs = test_bisectors(context, sieve);
  std::vector<Row> starts{0};
  for (const std::uint32_t count : needs.counts) starts.push_back(starts.back() + count);
  if (2 * sizeof(Row) * starts.back() > room / 2) return std::nullopt;
  Visits visits;
  visits.work = visit_cells(sieve.cells, starts);
  if (tuning::kGatheredCost * cost_of(visits.work, centres.cols) > cost_of(unsifted, centres.cols))
    return std::nullopt;

  visits.slots = Buffer<Row>(context, starts.back());
  visits.queries = Buffer<Row>(context, starts.back());
  const Buffer<Row> device_starts(context, starts);
  for_each(context.queue(), "list_visits", needs.words.size(),
           [width, words = needs.words.data(), starts = device_starts.data(),
            rows = sieve.queries.data(), slots = visits.slots.data(),
            queries = visits.queries.data()] __device__(std::size_t i) {
             Row visit = starts[i / width] + words[i].before;
             for (std::uint64_t bits = words[i].bits; bits != 0; bits &= bits - 1, ++visit) {
               const Row slot = i % width * kSide + __ffsll(static_cast<long long>(bits)) - 1;
               slots[visit] = slot;
               queries[visit] = rows[slot];
             }
           });
  return visits;
}

}  // namespace warpknn::cuda
