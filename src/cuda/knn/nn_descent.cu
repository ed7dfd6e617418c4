#include "cuda/knn/nn_descent.cuh"

#include <numeric>

#include "core/base/random.h"
#include "cuda/knn/join.cuh"
#include "cuda/knn/scan.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/tuning.cuh"
#include "cuda/warp/distance.cuh"
#include "cuda/warp/select.cuh"

namespace warpknn::cuda {
namespace {

/// The first half of a join's members are the row itself and then rows from its list. The other
/// half are reverse neighbours: rows that list it.
constexpr unsigned kForward = kJoinRows / 2;
/// Counts of new entries are spread over this many words, so that warps do not queue for one.
constexpr unsigned kCounters = 256;

/// Adds the nearest new entries of a row's list, or the nearest old ones, to the row's join from
/// place `taken` on, and offers the row to their joins. Returns the next free place. A warp calls
/// this together.
__device__ inline unsigned take_members(const Join& join, Row row, bool is_new, unsigned taken) {
  const Candidate* list = join.lists[row];
  for (std::uint32_t first = 0; first < join.lists.width && taken < kForward; first += kWarp) {
    const std::uint32_t i = first + lane();
    const Candidate entry = i < join.lists.width ? list[i] : Candidate::none();
    const bool wanted = entry.exists() && entry.is_new() == is_new;
    const Tally tally = warp_tally(wanted);
    if (wanted && taken + tally.before < kForward) {
      join.members[row][taken + tally.before] =
          Member::of(entry.position(), is_new).scrambled(join.seed);
      Member* reverse = join.members[entry.position()] + kForward;
      atomicMin(&reverse[hashed_slot(row, join.seed, kJoinRows - kForward)].bits,
                Member::of(row, is_new).scrambled(join.seed).bits);
    }
    taken += tally.total;
  }
  return taken;
}

/// Marks the first `count` new entries of a list as joined. A warp calls this together.
__device__ inline void mark_joined(Candidate* list, std::uint32_t width, unsigned count) {
  unsigned seen = 0;
  for (std::uint32_t first = 0; first < width && seen < count; first += kWarp) {
    const std::uint32_t i = first + lane();
    const bool is_new = i < width && list[i].is_new();
    const Tally tally = warp_tally(is_new);
    if (is_new && seen + tally.before < count) list[i] = list[i].joined();
    seen += tally.total;
  }
}

void choose_members(const Queue& queue, const Join& join) {
  for_each<kWarp>(queue, "choose_members", join.rows.rows, [join] __device__(std::size_t row) {
    if (lane() == 0) join.members[row][0] = Member::of(row, /*is_new=*/false).scrambled(join.seed);
    const unsigned taken = take_members(join, row, /*is_new=*/true, 1);
    take_members(join, row, /*is_new=*/false, taken);
    mark_joined(join.lists[row], join.lists.width, kForward - 1);
  });
}

/// Adds the number of new entries, after the merge, to `counters`.
void merge_proposals(const Queue& queue, const Join& join, unsigned long long* counters) {
  for_each<kWarp>(
      queue, "merge_proposals", join.rows.rows, [join, counters] __device__(std::size_t row) {
        WarpList<Candidate> list(join.lists[row], join.lists.width, join.lists.last(row));
        for (std::uint32_t i = lane(); i < join.proposals.width; i += kWarp)
          list.insert(join.proposals[row][i]);
        unsigned fresh = 0;
        for (std::uint32_t i = lane(); i < join.lists.width; i += kWarp)
          fresh += join.lists[row][i].is_new();
        fresh = warp_sum(fresh);
        if (lane() == 0 && fresh > 0) atomicAdd(&counters[row % kCounters], fresh);
      });
}

void fill_slice(const Queue& queue, ReducedRows rows, Lists<Candidate> lists, std::uint64_t seed,
                Range slice) {
  for_each<kWarp>(queue, "fill_randomly", slice.size(), [=] __device__(std::size_t item) {
    const std::size_t row = slice.begin + item;
    const Draw draw{mix(seed, row), lists.width, rows.rows - 1};
    WarpList<Candidate> list(lists[row], lists.width, Candidate::none());
    for (std::uint32_t first = 0; first < lists.width; first += kWarp) {
      const std::uint32_t i = min(first + lane(), lists.width - 1);
      const Row other = draw[i] + (draw[i] >= row ? 1 : 0);
      const float score = warp_by_teams(min(kWarp, lists.width - first), other, [&](Row target) {
        return team_score(rows.row(row), rows, target);
      });
      list.insert(first + lane() < lists.width ? Candidate::make(score, other) : Candidate::none());
    }
  });
}

}  // namespace

void fill_randomly(Context& context, ReducedRows rows, Lists<Candidate> lists, std::uint64_t seed) {
  const Queue& queue = context.queue();
  const double row_cost = lists.width * tuning::pair_cost(rows.stride);
  context.in_slices(rows.rows, queue.budget(tuning::kGatherLaunchCost) / row_cost,
                    [&](Range slice) { fill_slice(queue, rows, lists, seed, slice); });
}

std::size_t descend(Context& context, ReducedRows rows, Lists<Candidate> lists,
                    std::uint64_t seed) {
  Buffer<Member> members(context, std::size_t{rows.rows} * kJoinRows);
  members.fill_bytes(0xFF);
  const CandidateLists proposals(context, {rows.rows, lists.width <= kWarp ? kWarp : 2 * kWarp});
  const auto counters = zeros<unsigned long long>(context, kCounters);
  const Join round{rows, lists, {members.data(), kJoinRows}, proposals.view(), seed};

  choose_members(context.queue(), round);
  const double row_cost = tuning::traits().costs.round_pairs * tuning::pair_cost(rows.stride);
  context.in_slices(rows.rows,
                    context.queue().budget(tuning::scan_launch_cost(rows.norm)) / row_cost,
                    [&](Range slice) { join(context.queue(), round, slice); });
  merge_proposals(context.queue(), round, counters.data());
  const std::vector<unsigned long long> counts = counters.to_host();
  return std::accumulate(counts.begin(), counts.end(), std::size_t{0});
}

}  // namespace warpknn::cuda
