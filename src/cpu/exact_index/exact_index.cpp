#include "cpu/exact_index/exact_index.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "core/base/loops.h"
#include "core/base/random.h"
#include "core/metric/underflow.h"
#include "cpu/base/parallel.h"
#include "cpu/exact_index/inverted_index.h"
#include "cpu/exact_index/kd_tree.h"
#include "cpu/knn/answers.h"
#include "cpu/tuning.h"

namespace warpknn::cpu {
namespace {

bool is_sparse(const Dataset& data) { return data.table().sparse != nullptr; }

/// The mean cost in pairs of `search(searcher, i)`, for a sample of the numbers below `count`.
template <class Search>
double try_queries(const ExactIndex& index, Wanted wanted, Shape queries, Workers& workers,
                   Search search) {
  const std::unique_ptr<ExactSearcher> searcher = index.searcher(wanted);
  const std::vector<Row> sample = draw_sample(kPilotQueries, queries.rows, 0);
  for (const Row i : sample) {
    workers.progress().update(0);
    search(*searcher, i);
  }
  return searcher->cost / static_cast<double>(sample.size()) / kTraits.costs.pair_columns(queries);
}

double try_rows(const ExactIndex& index, Wanted wanted, std::size_t cols, Workers& workers) {
  const Rows order = index.order();
  return try_queries(index, wanted, {order.size(), cols}, workers,
                     [&](ExactSearcher& searcher, Row i) { searcher.search_row(order[i]); });
}

/// Gives each thread a searcher when it first needs one, since that may take memory for every row.
class Searchers {
 public:
  Searchers(const ExactIndex& index, Wanted wanted, const Workers& workers)
      : index_(index), wanted_(wanted), searchers_(workers) {}

  /// Also looks for an interrupt, since one search may take long.
  ExactSearcher& operator[](Worker worker) {
    worker.checkpoint();
    if (!searchers_[worker]) searchers_[worker] = index_.searcher(wanted_);
    return *searchers_[worker];
  }

 private:
  const ExactIndex& index_;
  Wanted wanted_;
  PerWorker<std::unique_ptr<ExactSearcher>> searchers_;
};

}  // namespace

bool may_have_exact_index(const Dataset& data) {
  const Scaling& scaling = data.scaling();
  // Distances too small for a double's full precision tie more widely than a Shortlist allows.
  if (has_gain(scaling.metric) && least_resolved(scaling) < DBL_MIN) return false;
  if (is_sparse(data)) return keeps_zeros(scaling.metric);
  return data.cols() <= kMostTreeCols && data.rows() >= kLeastTreeRows &&
         scaling.norm() != Norm::l0;
}

double expected_pairs(const Dataset& data, Workers& workers) {
  if (is_sparse(data))
    return inverted_index_cost(data, workers) / kTraits.costs.pair_columns({0, data.cols()});
  // Where a tree works at all, a search costs little more among all the rows than among a sample.
  const auto tree = make_kd_tree(data, draw_sample(kLeastTreeRows, data.rows(), 0), workers);
  const double pairs = try_rows(*tree, {kPilotK}, data.cols(), workers);
  return pairs <= kMostSampledTreePairs ? pairs : HUGE_VAL;
}

std::unique_ptr<ExactIndex> make_exact_index(const Dataset& data, Workers& workers) {
  workers.progress().enter("indexing rows");
  if (is_sparse(data)) return make_inverted_index(data, workers);
  return make_kd_tree(data, count_up(data.rows()), workers);
}

double measured_pairs(const ExactIndex& index, const Dataset& data, Workers& workers) {
  return try_rows(index, {kPilotK}, data.cols(), workers);
}

bool write_graph(const ExactIndex& index, const Dataset& data, GraphOutput output,
                 double most_pairs, Workers& workers) {
  const Wanted wanted{output.others()};
  if (try_rows(index, wanted, data.cols(), workers) > most_pairs) return false;
  workers.progress().enter("searching");
  Answers answers(output, data.rows());
  const Rows order = index.order();
  Searchers searchers(index, wanted, workers);
  for_each_row(workers, Pieces(order.size(), kMostSearches), [&](Row i, Worker worker) {
    answers.prefetch(order[i]);
    answers.write(order[i], searchers[worker].search_row(order[i]));
  });
  answers.finish(workers);
  return true;
}

bool write_answers(const ExactIndex& index, const QueryJob& job, double most_pairs) {
  const Shape shape = job.queries.shape();
  const Wanted wanted{job.output.k, job.allowed};
  const auto try_query = [&](ExactSearcher& searcher, Row query) {
    searcher.search_queries(job.queries, {query, query + 1}, [](Row, const Neighbour*) {});
  };
  // A trial would be a large part of a small batch.
  if (shape.rows >= 8 * kPilotQueries &&
      try_queries(index, wanted, shape, job.workers, try_query) > most_pairs) {
    return false;
  }

  job.workers.progress().enter("searching");
  const Answers answers(job.output, shape.rows);
  Searchers searchers(index, wanted, job.workers);
  const Pieces pieces(shape.rows, std::min(kMostSearches, rows_per_item(shape.cols)));
  for_each_item(job.workers, pieces, [&](Range queries, Worker worker) {
    searchers[worker].search_queries(job.queries, queries, [&](Row query, const Neighbour* answer) {
      worker.checkpoint();
      answers.write(query, answer);
    });
  });
  return true;
}

}  // namespace warpknn::cpu
