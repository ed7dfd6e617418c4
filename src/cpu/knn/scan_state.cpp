#include "cpu/knn/scan_state.h"

#include <cmath>
#include <utility>

#include "core/knn/outliers.h"

namespace warpknn::cpu {
namespace {

/// False if the answer is unusable.
bool answer_from_list(ScanState& state, Row query, Span<Candidate> list, Worker worker) {
  const RowNorm norm = state.queries.norm(query);
  if (!list[state.answers.others() - 1].exists() || std::isinf(norm.residual)) return false;
  return !state.data.errors().blurs(norm, list.back(), state.answer(query, list, worker));
}

}  // namespace

ScanState::ScanState(RowSet& rows, GraphOutput output, Workers& pool)
    : Scoring(pool, rows.targets().kernels()),
      queries(rows),
      query_starts{0, static_cast<Row>(rows.rows())},
      data(rows.targets()),
      lists(kernels),
      answers(output, rows.rows()),
      rerankers(pool, data, answers.others()),
      mapped(pool) {}

void ScanState::place_queries(const Centres& centres, std::size_t probes) {
  Groups ivf_lists =
      query_ivf_lists.emplace(queries, centres, probes, *this).probing_queries(0, *this);
  query_starts = std::move(ivf_lists.starts);
  queries.reorder(std::move(ivf_lists.members), workers);
}

double ScanState::reach(Row query) const {
  if (radius) return *radius;
  return data.errors().reach(queries.norm(query), lists[query][answers.others() - 1]);
}

double ScanState::answer(Row query, Span<Candidate> list, Worker worker) {
  const Row row = queries.source_row(query);
  answers.prefetch(row);
  Reranker& reranker = rerankers[worker];
  reranker.start_from(queries.mapped(query, mapped[worker]));
  const double distance = reranker.add_plausible(list, queries.norm(query), data.errors());
  answers.write(row, reranker.found().data());
  return distance;
}

void reset_lists(ScanState& state, std::size_t width) {
  state.probed_ranks.clear();
  state.lists.reshape({state.queries.rows(), width});
  for_each_row(state.workers, {state.queries.rows(), rows_per_item(width)},
               [&](Row query, Worker) { state.lists.clear(query); });
}

std::vector<Row> answer_from_lists(ScanState& state, Rows queries, std::size_t depth) {
  PerWorker<std::vector<Row>> unusable(state.workers);
  const Pieces pieces(queries.size(), rows_per_item(depth * (state.data.cols() + kMaxLanes)));
  for_each_row(state.workers, pieces, [&](Row i, Worker worker) {
    const Row query = queries[i];
    if (answer_from_list(state, query, state.lists[query].slice(0, depth), worker)) return;
    unusable[worker].push_back(query);
  });
  return sorted_rows(unusable);
}

std::vector<double> answered_distances(const ScanState& state, Rows queries) {
  const std::size_t others = state.answers.others();
  std::vector<double> distances(queries.size() * others);
  for_each_row(state.workers, {queries.size(), rows_per_item(others)}, [&](Row i, Worker) {
    const Row row = state.queries.source_row(queries[i]);
    for (std::size_t rank = 0; rank < others; ++rank) {
      distances[i * others + rank] = state.answers.distance(row, rank);
    }
  });
  return distances;
}

std::vector<Row> farthest(const ScanState& state, std::size_t count) {
  return farthest_of(count, state.queries.rows(), [&](Row query) {
    return state.answers.distance(state.queries.source_row(query), state.answers.others() - 1);
  });
}

}  // namespace warpknn::cpu
