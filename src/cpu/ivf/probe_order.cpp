#include "cpu/ivf/probe_order.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "core/base/loops.h"
#include "core/knn/recall.h"
#include "cpu/tuning.h"

namespace warpknn::cpu {
namespace {

/// Calls `visit(ivf_list)` for those of a query's `near_lists` whose bits are set.
template <class Visit>
void for_each_near_list(const ScanState& state, Row query, std::uint64_t bits, Visit visit) {
  const Span<const NearList> nearest = state.query_ivf_lists->near_lists(query);
  for (; bits != 0; bits &= bits - 1) visit(nearest[__builtin_ctzll(bits)].ivf_list());
}

/// How far each of a query's `near_lists` is from it, beside its last neighbour so far.
class Remoteness {
 public:
  Remoteness(const ScanState& state, Row query) : lists_(state.query_ivf_lists->near_lists(query)) {
    const Candidate last = state.lists[query][state.answers.others() - 1];
    if (last.exists()) factor_ = 1 / std::sqrt(std::max(last.score(), kTiny));
  }

  std::size_t size() const { return lists_.size(); }

  /// Zeros are ordered by rank, since a probe would otherwise take all of them at once.
  float operator[](std::size_t rank) const {
    return factor_ * lists_[rank].border() + kTiny * static_cast<float>(static_cast<int>(rank));
  }

 private:
  static constexpr float kTiny = 0x1p-100F;

  Span<const NearList> lists_;
  float factor_ = 0;
};

/// The remoteness up to which a sample of the queries would have `rank` + 1 lists on average.
float remoteness_limit(const ScanState& state, std::size_t rank) {
  const Placement& placement = *state.query_ivf_lists;
  if (rank + 1 >= placement.probes()) return HUGE_VALF;
  const std::vector<Row> sample = draw_sample(kProbeSampleRows, state.queries.rows(), rank);
  std::vector<float> open;
  for (const Row query : sample) {
    const Remoteness remoteness(state, query);
    for (std::size_t i = 0; i < remoteness.size(); ++i) {
      if ((state.probed[query] >> i & 1) == 0) open.push_back(remoteness[i]);
    }
  }
  const std::size_t left = (placement.ranked() - rank - 1) * sample.size();
  if (open.size() <= left) return -1;
  const auto last = open.end() - 1 - static_cast<std::ptrdiff_t>(left);
  std::nth_element(open.begin(), last, open.end());
  return *last;
}

/// A query, and an IVF list that it is to scan.
struct Probe {
  Row query;
  ListId ivf_list;
};

/// The lists within `limit` that these queries have not probed, which are then marked as probed.
std::vector<Probe> choose_lists(ScanState& state, Range queries, float limit) {
  const Placement& placement = *state.query_ivf_lists;
  std::vector<Probe> probes;
  for (Row query = queries.begin; query < queries.end; ++query) {
    if (query + kQueriesAhead < queries.end) {
      prefetch_unaligned(placement.near_lists(query + kQueriesAhead).data(), placement.ranked());
      prefetch(&state.lists[query + kQueriesAhead][state.answers.others() - 1], 1);
    }
    const Remoteness remoteness(state, query);
    std::uint64_t bits = 0;
    for (std::size_t i = remoteness.size(); i-- > 0;)
      bits = 2 * bits + (remoteness[i] <= limit ? 1 : 0);
    for_each_near_list(state, query, bits & ~state.probed[query], [&](ListId ivf_list) {
      probes.push_back({query, ivf_list});
    });
    state.probed[query] |= bits;
  }
  return probes;
}

}  // namespace

Groups next_probing_queries(ScanState& state, std::size_t rank) {
  const std::size_t queries = state.queries.rows();
  if (rank == 0) {
    state.probed.assign(queries, 1);
    return {state.query_starts, count_up(queries)};
  }
  // Some queries need far more lists than the average.
  state.query_ivf_lists->rank_at_least(2 * rank, state);
  const float limit = remoteness_limit(state, rank);
  const Pieces pieces(queries, rows_per_item(state.query_ivf_lists->ranked()));
  std::vector<std::vector<Probe>> chosen(pieces.size());
  for_each_row(state.workers, {pieces.size(), 1}, [&](Row piece, Worker) {
    chosen[piece] = choose_lists(state, pieces[piece], limit);
  });
  Groups groups = {std::vector<Row>(state.centres().size() + 1), {}};
  for (const std::vector<Probe>& probes : chosen) {
    for (const Probe probe : probes) ++groups.starts[probe.ivf_list + 1];
  }
  std::partial_sum(groups.starts.begin(), groups.starts.end(), groups.starts.begin());
  groups.members.resize(groups.starts.back());
  std::vector<Row> next = groups.starts;
  for_each_in_turn(chosen.size(), state.workers.progress(), [&](Row piece) {
    for (const Probe probe : chosen[piece]) groups.members[next[probe.ivf_list]++] = probe.query;
  });
  return groups;
}

void end_probes(ScanState& state) {
  if (state.probed.empty()) return;
  const std::vector<std::uint64_t> probed = std::exchange(state.probed, {});
  auto& [starts, ivf_lists] = state.probed_lists;
  starts.resize(probed.size() + 1);
  for (Row query = 0; query < probed.size(); ++query)
    starts[query + 1] = starts[query] + __builtin_popcountll(probed[query]);
  ivf_lists.resize(starts.back());
  state.query_ivf_lists->rank_at_least(1, state);
  const Pieces queries(probed.size(), rows_per_item(kFirstRankedLists * kMaxLanes));
  for_each_row(state.workers, queries, [&](Row query, Worker) {
    ListId* next = &state.probed_lists.ivf_lists[state.probed_lists.starts[query]];
    for_each_near_list(state, query, probed[query], [&](ListId ivf_list) { *next++ = ivf_list; });
  });
  state.query_ivf_lists->forget_near_lists();
}

void forget_probes(ScanState& state) {
  state.probed = std::vector<std::uint64_t>();
  state.probed_lists = {};
  state.query_ivf_lists->forget_near_lists();
}

}  // namespace warpknn::cpu
