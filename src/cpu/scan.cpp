#include "cpu/scan.h"

#include <algorithm>
#include <cmath>

#include "cpu/sieve.h"
#include "cpu/tuning.h"

namespace warpknn::cpu {
namespace {

/// No row that belongs in the query's answer scores above this, judging by its own list.
float first_limit(const GraphState& state, Row query) {
  const ErrorModel& errors = state.data.errors();
  const RowNorm norm = state.data.norm(query);
  const double reach = errors.reach(norm, state.lists[query][state.answers.others() - 1]);
  return static_cast<float>(std::fmin(errors.ceiling(norm, reach), kNoLimit));
}

std::vector<CellPart> cut_by_cell(Span<const Range> targets, const std::vector<Row>& starts) {
  std::vector<CellPart> parts;
  for (Range rest : targets) {
    while (rest.size() > 0) {
      const auto next = std::upper_bound(starts.begin(), starts.end(), rest.begin);
      const auto cell = static_cast<Row>(next - starts.begin() - 1);
      parts.push_back({cell, {rest.begin, std::min(*next, rest.end)}});
      rest.begin = parts.back().rows.end;
    }
  }
  return parts;
}

/// One thread's scan of one item.
struct Scan {
  GraphState& state;
  ScanItem item;
  Lists& found;  ///< one for each of the item's queries
  Worker worker;

  void run(const Cells& cells) const {
    std::vector<Sieve::Query> queries;
    for (const Row query : item.queries) queries.push_back({query, first_limit(state, query)});
    for (std::size_t i = 0; i < queries.size(); ++i) found.clear(i, queries[i].ceiling);

    const Sieve sieve(cells, queries, state.scorers[worker], worker);
    const std::vector<CellPart> parts = cut_by_cell(item.targets, cells.starts());
    for (std::size_t first = 0; first < parts.size(); first += kBlockRows) {
      const auto batch = Span<const CellPart>(parts).slice(first, kBlockRows);
      const Groups needy = sieve.sift(batch);
      for (std::size_t i = 0; i < batch.size(); ++i) {
        if (needy.range(i).size() > 0) offer(needy.rows(needy.range(i)), batch[i].rows);
      }
    }
  }

  /// Offers `targets` to the queries with these numbers.
  void offer(Rows numbers, Range targets) const {
    Row queries[kBlockRows];
    for (std::size_t i = 0; i < numbers.size(); ++i) queries[i] = item.queries[numbers[i]];
    const Block left = {state.data.table(), {queries, numbers.size()}};
    const Pieces blocks = blocks_of(targets);
    for (std::size_t block = 0; block < blocks.size(); ++block) {
      const Sequence rows(blocks[block]);
      const Scores scores = state.scorers[worker].cross(left, {left.table, rows}, worker);
      for (std::size_t i = 0; i < numbers.size(); ++i) {
        const Row self = queries[i] - rows.data()[0];
        if (self < rows.size()) scores.line(i)[self] = HUGE_VALF;
        found.offer(numbers[i], scores.line(i), rows.data());
      }
    }
  }
};

}  // namespace

std::vector<Row> answer_by_scan(GraphState& state, const Cells& cells, const ScanPlan& plan,
                                std::size_t width) {
  PerWorker<Lists> scratch(state.workers, state.data.kernels());
  PerWorker<std::vector<Row>> failed(state.workers);
  const std::vector<ScanItem> items = divide(plan, width, state.workers);
  for_each_item(state.workers, items, [&](const ScanItem& item, Worker worker) {
    Lists& found = scratch[worker];
    found.reshape({item.queries.size(), width});
    Scan{state, item, found, worker}.run(cells);
    for (std::size_t i = 0; i < item.queries.size(); ++i) {
      worker.checkpoint();
      const Row query = item.queries[i];
      const double distance = state.rerankers[worker].answer(query, found[i]);
      if (!state.data.errors().certifies(state.data.norm(query), found[i].back(), distance)) {
        failed[worker].push_back(query);
      }
    }
  });
  return sorted_rows(failed);
}

std::vector<ScanItem> divide(const ScanPlan& plan, std::size_t width, const Workers& workers) {
  const std::size_t longest = std::clamp(kScratchCandidates / width, kLeastQueries,
                                         fair_block(plan.queries.size(), workers));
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

}  // namespace warpknn::cpu
