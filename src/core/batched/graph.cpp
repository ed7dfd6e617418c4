#include "core/batched/graph.h"

#include <algorithm>
#include <optional>

#include "core/base/loops.h"
#include "core/base/owned_result.h"
#include "core/batched/list_search.h"
#include "core/data/row_copy.h"
#include "core/data/subset.h"
#include "core/metric/underflow.h"

namespace warpknn {
namespace {

/// Each row is searched for as a query, so its neighbours may include the row itself.
class BatchedGraph {
 public:
  BatchedGraph(Backend& backend, const GraphCall& call, const SampleStatistics& stats)
      : backend_(backend),
        call_(call),
        stats_(stats),
        nearest_({rows(), call.output.others() + 1}, call.workers) {}

  GraphReport run(ListSearchPlan& plan, Scaling scaling) {
    if (call_.output.others() > 0) search(plan, scaling);
    write();
    return report_;
  }

 private:
  std::size_t rows() const { return call_.source.shape().rows; }

  void search(ListSearchPlan& plan, Scaling scaling) {
    const GraphRequest& request = call_.request;
    const Queries queries(call_.source, {scaling, std::nullopt});
    const std::vector<Row> everyone = count_up(rows());
    ListSearchJob job{plan,     call_.source, stats_,   scaling,
                      everyone, queries,      nearest_, call_.workers};
    job.is_graph = true;
    job.target = request.method == Method::exact ? 1 : request.recall;
    job.seed = request.seed;

    // NN-descent takes an IVF list whole, so its IVF lists must be well below what fits.
    constexpr std::size_t kLeastListRows = 256;
    const MemoryPlan memory(backend_);
    const std::size_t fitting =
        memory.rows_in(memory.usable(1) / 3, graph_workload(call_, stats_.type));
    const ListDescent descent{std::max(fitting, kLeastListRows), request.descent.is_fixed(),
                              [&](const std::vector<Row>& members) { return descend(members); }};
    const bool is_named = request.method == Method::descent;
    const ListSearchReport found = search_lists(job, is_named ? &descent : nullptr);

    if (found.is_exact) report_ = {};
    report_.method = is_named         ? Method::descent
                     : found.is_exact ? Method::exact
                                      : Method::ivf_lists;
    report_.recall = found.recall;
    report_.exact_rows = is_named && found.is_exact ? rows() : found.exact_rows;
    report_.ivf_lists = found.ivf_lists;
    report_.probes = found.probes;
  }

  /// As `ListDescent::descend`. It declines a list that NN-descent can't take whole.
  bool descend(const std::vector<Row>& members) {
    if (members.size() < nearest_.width()) return false;
    const RowSubset ivf_list(call_.source, members);
    OwnedResult found({members.size(), call_.output.others()});
    GraphCall inner{ivf_list, call_.request, found.output(), call_.workers};
    inner.request.recall = 1 - (1 - inner.request.recall) / 4;
    if (!fits_whole(backend_, inner, stats_.type)) return false;
    GraphReport within;
    try {
      within = with_copies_set_aside(inner,
                                     [&](const GraphCall& distinct, const SampleStatistics& stats) {
                                       return graph_in_memory(backend_, distinct, stats);
                                     });
    } catch (const UnderflowError& error) {
      throw error.renumbered(members.data());
    }
    report_.degree = within.degree;
    report_.intermediate_degree = within.intermediate_degree;
    report_.iterations = std::max(report_.iterations, within.iterations);
    for_each_index(members.size(), call_.workers, [&](std::size_t i) {
      nearest_.merge(members[i], found.row(i, members.data()));
    });
    return true;
  }

  void write() const {
    call_.workers.progress().enter("writing the result");
    const GraphOutput& output = call_.output;
    for_each_index(rows(), call_.workers, [&](Row row) {
      std::size_t entry = row;
      const auto put = [&](Neighbour neighbour) {
        output.set(entry, neighbour);
        entry += rows();
      };
      if (output.self) put({0, row});
      for (const Neighbour one :
           without_self({nearest_[row], nearest_[row] + nearest_.width()}, row))
        put(one);
    });
  }

  Backend& backend_;
  const GraphCall& call_;
  const SampleStatistics& stats_;
  Nearest nearest_;
  GraphReport report_;
};

}  // namespace

GraphReport batched_graph(Backend& backend, const GraphCall& call, SampleStatistics stats) {
  const Shape shape = call.source.shape();
  const Method method = call.request.method;
  ListSearchPlan plan(backend, {shape.rows, shape, call.output.others() + 1},
                      method == Method::descent, call.workers);

  std::optional<RowCopy> copy;
  if (plan.lists && method != Method::exact && !plan.blocks.is_host() &&
      call.source.layout() == Layout::by_column) {
    copy.emplace(call.source, stats.type, call.workers);
  }
  const GraphCall gathered{copy ? copy->rows() : call.source, call.request, call.output,
                           call.workers};
  const Scaling scaling = scan_statistics(gathered.source, stats, call.workers);
  GraphReport report = BatchedGraph(backend, gathered, stats).run(plan, scaling);
  refuse_graph_underflow(gathered, scaling);
  report.streamed = true;
  return report;
}

}  // namespace warpknn
