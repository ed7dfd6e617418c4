#include "cpu/search/beam_search.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/knn/recall.h"
#include "cpu/tuning.h"

namespace warpknn::cpu {
namespace {

std::vector<Row> starts_of(const GraphView& graph_view, const BeamSearch& beam_search) {
  std::vector<Row> starts = draw_sample(beam_search.starts, graph_view.data.rows(), 0);
  starts.insert(starts.end(), graph_view.graph.entries.begin(), graph_view.graph.entries.end());
  return starts;
}

class Batch {
 public:
  Batch(const GraphView& graph_view, const QueryJob& job, const BeamSearch& beam_search)
      : job_(job),
        shape_(job.queries.shape()),
        route_{graph_view, beam_search, job.allowed, Answers(job.output, shape_.rows),
               starts_of(graph_view, beam_search)},
        searchers_(job.workers, route_) {}

  void run() {
    const Pieces parts(shape_.rows, ceil_div(kOrderedValues, shape_.cols));
    if (!repays_ordering(parts[0].size())) return search_as_given();
    const Buffer<double> mapped(parts[0].size() * shape_.cols);
    for (std::size_t i = 0; i < parts.size(); ++i) search_in_order(parts[i], mapped.data());
  }

 private:
  bool repays_ordering(std::size_t queries) const {
    const GraphView& graph_view = route_.graph_view;
    const std::size_t rows = graph_view.data.rows();
    return graph_view.codes != nullptr &&
           rows * graph_view.codes->table().stride >= kUncachedCodes &&
           queries >= route_.starts.size() &&
           queries * route_.beam_search.itopk * graph_view.graph.edges.width >=
               kOrderedEdgesPerRow * rows;
  }

  Pieces items_of(std::size_t queries) const {
    const std::size_t share = ceil_div(queries, kSharesPerThread * job_.workers.size());
    return {queries,
            std::min(std::clamp(share, kLeastSearches, kMostSearches), rows_per_item(shape_.cols))};
  }

  void search_as_given() {
    PerWorker<Buffer<double>> scratch(job_.workers);
    for_each_item(job_.workers, items_of(shape_.rows), [&](Range queries, Worker worker) {
      double* mapped = scratch[worker].reserve(queries.size() * shape_.cols);
      job_.queries.read(queries, mapped);
      for (Row query = queries.begin; query < queries.end; ++query, mapped += shape_.cols) {
        searchers_[worker].answer({query, mapped, worker});
      }
    });
  }

  /// Searches `part` in order of the queries' nearest starts. `buffer` can hold its mapped rows.
  void search_in_order(Range part, double* room) {
    const auto mapped = [&](Row query) { return room + (query - part.begin) * shape_.cols; };
    std::vector<std::pair<Row, Row>> order(part.size());  // (start, query)
    const Pieces bands(part, rows_per_item(shape_.cols + route_.starts.size()));
    for_each_item(job_.workers, bands, [&](Range queries, Worker worker) {
      job_.queries.read(queries, mapped(queries.begin));
      for (Row query = queries.begin; query < queries.end; ++query) {
        order[query - part.begin] = {searchers_[worker].nearest_start(mapped(query)), query};
      }
    });
    std::sort(order.begin(), order.end());
    for_each_row(job_.workers, items_of(order.size()), [&](Row i, Worker worker) {
      searchers_[worker].answer({order[i].second, mapped(order[i].second), worker});
    });
  }

  const QueryJob& job_;
  Shape shape_;
  BeamContext route_;
  PerWorker<BeamSearcher> searchers_;
};

}  // namespace

void beam_search(const GraphView& graph_view, const QueryJob& job, const BeamSearch& beam_search) {
  Batch(graph_view, job, beam_search).run();
}

}  // namespace warpknn::cpu
