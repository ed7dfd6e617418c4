#include "cpu/knn/scan_state.h"

#include <cmath>
#include <utility>

#include "core/base/loops.h"
#include "core/knn/outliers.h"

namespace warpknn::cpu {
namespace {

/// A coded list is re-ranked up to this many standard deviations of the error past its last
/// neighbour.
constexpr double kRerankedDeviations = 4;
/// That needs errors which are independent, as they are while they are under this share of the
/// distance.
constexpr double kSmallNoise = 0.02;

/// Answers from coded scores. Their bounds are about sqrt(cols) times their usual error, and would
/// have every list re-ranked whole. An approximate answer can go by the usual error.
bool answer_from_coded_list(ScanState& state, Row query, Worker worker) {
  const ScoreForm& form = state.list_form;
  const Span<Candidate> list = state.lists[query];
  const RowNorm norm = form.query_norm(query);
  const Candidate neighbour = list[state.answers.others() - 1];
  const double apart = std::sqrt(neighbour.score());
  const double noise =
      coding_noise(norm, form.target_norm(neighbour.position()), apart, state.data.cols());
  if (noise <= kSmallNoise * apart) {
    state.answer(query, list, {0, static_cast<float>(kRerankedDeviations * noise)}, {}, worker);
    return true;
  }
  const double distance = state.answer(query, list, norm, form.errors(), worker);
  return distance == 0 || form.errors().certifies(norm, list.back(), distance) ||
         std::sqrt(list.back().score()) - apart > 2 * noise;
}

/// False if the answer is unusable.
bool answer_from_list(ScanState& state, Row query, std::size_t depth, Worker worker) {
  const Span<Candidate> list = state.lists[query].slice(0, depth);
  const RowNorm norm = state.list_form.query_norm(query);
  if (!list[state.answers.others() - 1].exists() || std::isinf(norm.residual)) return false;
  if (state.list_form.is_coded()) return answer_from_coded_list(state, query, worker);
  const ErrorModel& errors = state.list_form.errors();
  return !errors.blurs(norm, list.back(), state.answer(query, list, norm, errors, worker));
}

}  // namespace

ScanState::ScanState(RowSet& rows, GraphOutput output, Workers& pool)
    : Scoring(pool, rows.targets().kernels()),
      queries(rows),
      query_starts{0, static_cast<Row>(rows.rows())},
      data(rows.targets()),
      ivf_form(rows),
      list_form(rows),
      lists(kernels),
      answers(output, rows.rows()),
      rerankers(pool, data, answers.others()),
      mapped(pool) {}

void ScanState::use_codes(Codes& of_queries, const Codes& of_targets, Coarseness measured) {
  query_codes = &of_queries;
  ivf_form = ScoreForm(queries, of_queries, of_targets);
  coarseness = measured;
}

void ScanState::place_queries(const Centres& centres, std::size_t probes) {
  Groups ivf_lists = query_ivf_lists.emplace(queries, ivf_form.queries(), centres, probes, *this)
                         .group_by_own_list(count_up(queries.rows()));
  query_starts = std::move(ivf_lists.starts);
  queries.reorder(std::move(ivf_lists.members), workers);
  if (query_codes != nullptr) query_codes->update(workers);
}

double ScanState::reach(Row query) const {
  if (radius) return *radius;
  return list_form.errors().reach(list_form.query_norm(query), lists[query][answers.others() - 1]);
}

double ScanState::close_reach(Row query, Worker worker) {
  const double bound = reach(query);
  if (!list_form.is_coded() || std::isinf(bound)) return bound;
  Reranker& reranker = rerankers[worker];
  reranker.start_from(queries.mapped(query, mapped[worker]));
  return reranker.add(lists[query].slice(0, answers.others()));
}

double ScanState::answer(Row query, Span<Candidate> list, RowNorm norm, const ErrorModel& errors,
                         Worker worker) {
  const Row row = queries.source_row(query);
  answers.prefetch(row);
  Reranker& reranker = rerankers[worker];
  reranker.start_from(queries.mapped(query, mapped[worker]));
  const double distance = reranker.add_plausible(list, norm, errors);
  answers.write(row, reranker.found().data());
  return distance;
}

void reset_lists(ScanState& state, std::size_t width) {
  state.probed.clear();
  state.probed_lists = {};
  const bool coded = state.coarseness && state.coarseness->can_rank(state.answers.others(), width);
  state.list_form = coded ? state.ivf_form : ScoreForm(state.queries);
  state.lists.reshape({state.queries.rows(), width});
  for_each_row(state.workers, {state.queries.rows(), rows_per_item(width)},
               [&](Row query, Worker) { state.lists.clear(query); });
}

std::vector<Row> answer_from_lists(ScanState& state, Rows queries, std::size_t depth) {
  PerWorker<std::vector<Row>> unusable(state.workers);
  const Pieces pieces(queries.size(), rows_per_item(depth * (state.data.cols() + kMaxLanes)));
  for_each_row(state.workers, pieces, [&](Row i, Worker worker) {
    // Each answer lies on pages of its own, which are looked up sooner together than one by one.
    if (i % kQueriesAhead == 0) {
      for (const Row next : queries.slice(i, kQueriesAhead))
        state.answers.prefetch(state.queries.source_row(next));
    }
    const Row query = queries[i];
    if (answer_from_list(state, query, depth, worker)) return;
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
