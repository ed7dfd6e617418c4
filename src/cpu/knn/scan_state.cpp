#include "cpu/knn/scan_state.h"

#include <utility>

namespace warpknn::cpu {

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

}  // namespace warpknn::cpu
