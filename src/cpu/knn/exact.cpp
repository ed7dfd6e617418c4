#include "cpu/knn/exact.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "cpu/ivf/hyperplane_pruning.h"
#include "cpu/knn/brute_force.h"
#include "cpu/knn/division.h"
#include "cpu/tuning.h"

namespace warpknn::cpu {
namespace {

std::vector<IvfListPart> cut_by_ivf_list(Span<const Range> targets,
                                         const std::vector<Row>& starts) {
  std::vector<IvfListPart> parts;
  for (Range rest : targets) {
    while (rest.size() > 0) {
      const auto next = std::upper_bound(starts.begin(), starts.end(), rest.begin);
      const auto ivf_list = static_cast<Row>(next - starts.begin() - 1);
      parts.push_back({ivf_list, {rest.begin, std::min(*next, rest.end)}});
      rest.begin = parts.back().rows.end;
    }
  }
  return parts;
}

/// Cuts `targets` at the borders of IVF lists, and calls `visit(numbers, rows)` for each part.
/// `numbers` are the entries of `queries` for which hyperplane pruning cannot rule the part out.
template <class Visit>
void for_each_unpruned(ScanState& state, Rows queries, Span<const Range> targets, Worker worker,
                       Visit visit) {
  std::vector<HyperplanePruner::Query> bounded;
  for (const Row query : queries) bounded.push_back({query, score_limit(state, query)});
  const HyperplanePruner hyperplanes(state, bounded, worker);
  const std::vector<IvfListPart> parts = cut_by_ivf_list(targets, state.targets.starts);
  for (std::size_t first = 0; first < parts.size(); first += kBlockRows) {
    const auto batch = Span<const IvfListPart>(parts).slice(first, kBlockRows);
    const Groups kept = hyperplanes.unpruned_queries(batch);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (kept.range(i).size() > 0) visit(kept.rows(kept.range(i)), batch[i].rows);
    }
  }
}

/// One thread's scan of one share.
struct Scan {
  ScanState& state;
  const ScanShare& share;
  const Offer& take;
  Worker worker;

  void run() const {
    if (state.has_ivf_lists() && state.data.errors().prunes()) {
      return for_each_unpruned(state, share.queries, share.targets, worker,
                               [&](Rows numbers, Range targets) { offer(numbers, targets); });
    }
    const Sequence everyone(first_rows(share.queries.size()));
    for (const Range targets : share.targets) offer(everyone, targets);
  }

  /// Offers `targets` to the queries with these numbers.
  void offer(Rows numbers, Range targets) const {
    Row queries[kBlockRows];
    for (std::size_t i = 0; i < numbers.size(); ++i) queries[i] = share.queries[numbers[i]];
    const Block left = {state.queries.table(), {queries, numbers.size()}};
    const Pieces blocks = blocks_of(targets);
    for (std::size_t block = 0; block < blocks.size(); ++block) {
      const Rows rows = state.targets.rows(blocks[block]);
      const Scores scores = state.scorers[worker].cross(left, {state.data.table(), rows}, worker);
      for (std::size_t i = 0; i < numbers.size(); ++i) {
        const Row self = queries[i] - blocks[block].begin;
        if (state.is_graph() && self < rows.size()) scores.line(i)[self] = HUGE_VALF;
        take(numbers[i], scores.line(i), rows.data());
      }
    }
  }
};

/// All the scans of one plan.
class ExactScan {
 public:
  ExactScan(ScanState& state, const ScanPlan& plan, std::size_t width)
      : state_(state), width_(width), division_(state, plan, width), failed_(state.workers) {}

  std::vector<Row> run() {
    if (division_.shares_items()) {
      run_with_shared_lists();
    } else {
      run_with_own_lists();
    }
    return sorted_rows(failed_);
  }

 private:
  void run_with_own_lists() {
    PerWorker<Lists> scratch(state_.workers, state_.kernels);
    for_each_item(state_.workers, division_, [&](const ScanShare& share, Worker worker) {
      Lists& found = scratch[worker];
      prepare(found, share.queries);
      fill(found, share, worker);
      for (Row i = 0; i < share.queries.size(); ++i) conclude(share.queries[i], found[i], worker);
    });
  }

  void run_with_shared_lists() {
    const std::vector<ScanItem>& items = division_.items();
    std::vector<Lists> found;
    for (const ScanItem& item : items) prepare(found.emplace_back(state_.kernels), item.queries);
    for_each_item(state_.workers, division_, [&](const ScanShare& share, Worker worker) {
      fill(found[share.item], share, worker);
    });
    const Pieces slots(items.size() * kBlockRows, kLeastQueries);
    for_each_row(state_.workers, slots, [&](Row slot, Worker worker) {
      const Rows queries = items[slot / kBlockRows].queries;
      const std::size_t i = slot % kBlockRows;
      if (i < queries.size()) conclude(queries[i], found[slot / kBlockRows][i], worker);
    });
  }

  void prepare(Lists& found, Rows queries) const {
    found.reshape({queries.size(), width_});
    for (Row i = 0; i < queries.size(); ++i) found.clear(i, score_limit(state_, queries[i]));
  }

  void fill(Lists& found, const ScanShare& share, Worker worker) const {
    score_share(state_, share, worker,
                [&](std::size_t number, Span<float> scores, const Row* rows) {
                  found.offer(number, scores, rows);
                });
  }

  void conclude(Row query, Span<Candidate> list, Worker worker) {
    worker.checkpoint();
    const double distance = state_.answer(query, list, worker);
    if (!state_.data.errors().certifies(state_.queries.norm(query), list.back(), distance)) {
      failed_[worker].push_back(query);
    }
  }

  ScanState& state_;
  std::size_t width_;
  Division division_;
  PerWorker<std::vector<Row>> failed_;
};

}  // namespace

float score_limit(const ScanState& state, Row query) {
  const double ceiling = state.data.errors().ceiling(state.queries.norm(query), state.reach(query));
  return static_cast<float>(std::fmin(ceiling, kNoLimit));
}

void score_share(ScanState& state, const ScanShare& share, Worker worker, const Offer& offer) {
  Scan{state, share, offer, worker}.run();
}

double unpruned_pairs(ScanState& state, Rows queries) {
  const Range everyone{0, static_cast<Row>(state.targets.members.size())};
  std::atomic<std::size_t> pairs{0};
  for_each_item(
      state.workers, Pieces(queries.size(), kLeastQueries), [&](Range some, Worker worker) {
        for_each_unpruned(
            state, queries.slice(some.begin, some.size()), {&everyone, 1}, worker,
            [&](Rows numbers, Range targets) { pairs += numbers.size() * targets.size(); });
      });
  return static_cast<double>(pairs);
}

std::vector<Row> answer_by_scan(ScanState& state, const ScanPlan& plan, std::size_t width) {
  if (state.has_ivf_lists() || plan.queries.size() > kBruteForceQueries) {
    return ExactScan(state, plan, width).run();
  }
  answer_by_brute_force(state, plan);
  return {};
}

}  // namespace warpknn::cpu
