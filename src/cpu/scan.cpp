#include "cpu/scan.h"

#include <algorithm>
#include <cmath>

#include "cpu/tuning.h"

namespace warpknn::cpu {
namespace {

/// Keeps a row out of its own list. `targets` are ascending.
void hide_self(Span<float> line, Rows targets, Row query) {
  if (query < targets[0] || query > targets.back()) return;
  const Row* const found = std::lower_bound(targets.begin(), targets.end(), query);
  if (*found == query) line[found - targets.begin()] = HUGE_VALF;
}

/// Some of the rows that probe a cell.
struct Visit {
  Rows queries;
  Range cell;
};

std::vector<Visit> plan_visits(const Groups& visitors, const Cells& cells) {
  std::vector<Visit> visits;
  for (std::size_t cell = 0; cell < cells.size(); ++cell) {
    const Pieces blocks = blocks_of(visitors.range(cell));
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      visits.push_back({visitors.rows(blocks[i]), cells.range(cell)});
    }
  }
  return visits;
}

/// No row that belongs in the query's answer scores above this, judging by its own list.
float first_limit(const GraphState& state, Row query) {
  const ErrorModel& errors = state.data.errors();
  const RowNorm norm = state.data.norm(query);
  const double reach = errors.reach(norm, state.lists[query][state.answers.others() - 1]);
  return static_cast<float>(std::fmin(errors.ceiling(norm, reach), kNoLimit));
}

/// Fills list i of `found` with the lowest scores of query i.
void scan(GraphState& state, const ScanItem& item, Lists& found, Worker worker) {
  const Table& table = state.data.table();
  const Rows queries = item.queries;
  for (std::size_t i = 0; i < queries.size(); ++i) found.clear(i, first_limit(state, queries[i]));
  item.for_each_block(kBlockRows, [&](Rows targets) {
    const Scores scores = state.scorers[worker].cross({table, queries}, {table, targets}, worker);
    for (std::size_t i = 0; i < queries.size(); ++i) {
      hide_self(scores.line(i), targets, queries[i]);
      found.offer(i, scores.line(i), targets.data());
    }
  });
}

}  // namespace

void probe(GraphState& state, const Cells& cells, std::size_t rank) {
  const Table& table = state.data.table();
  const Groups visitors = cells.visitors(rank);
  for_each_item(state.workers, plan_visits(visitors, cells), [&](Visit visit, Worker worker) {
    const Rows queries = visit.queries;
    const Pieces blocks = blocks_of(visit.cell);
    for (std::size_t block = 0; block < blocks.size(); ++block) {
      const Sequence targets(blocks[block]);
      const Scores scores = state.scorers[worker].cross({table, queries}, {table, targets}, worker);
      for (std::size_t i = 0; i < queries.size(); ++i) {
        if (i + 2 < queries.size()) state.lists.prefetch(queries[i + 2]);
        hide_self(scores.line(i), targets, queries[i]);
        state.lists.offer(queries[i], scores.line(i), targets.data());
      }
    }
  });
}

std::vector<Row> answer_by_scan(GraphState& state, const ScanPlan& plan, std::size_t width) {
  PerWorker<Lists> scratch(state.workers, state.data.kernels());
  PerWorker<std::vector<Row>> failed(state.workers);
  const std::vector<ScanItem> items = divide(plan, width, state.workers);
  for_each_item(state.workers, items, [&](const ScanItem& item, Worker worker) {
    Lists& found = scratch[worker];
    found.reshape({item.queries.size(), width});
    scan(state, item, found, worker);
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
  const std::size_t share = ceil_div(plan.queries.size(), 2 * std::size_t{workers.size()});
  const std::size_t longest =
      std::clamp(std::min(share, kScratchCandidates / width), kLeastQueries, kBlockRows);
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
