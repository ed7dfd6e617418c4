#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "core/base/loops.h"
#include "core/base/prefault.h"
#include "core/data/subset.h"
#include "core/knn/graph.h"
#include "core/knn/group_scan.h"
#include "core/verbs/group_parts.h"
#include "core/verbs/grouped.h"
#include "core/verbs/knn_graph.h"

namespace warpknn {
namespace {

/// Replaces each of some distinct `rows` by its rank among them, and returns them in that order.
std::vector<Row> replace_by_ranks(std::vector<Row>& rows, std::size_t all_rows) {
  std::vector<Row> ranks(all_rows);
  for (const Row row : rows) ranks[row] = 1;
  std::vector<Row> ascending;
  ascending.reserve(rows.size());
  for (Row row = 0; row < all_rows; ++row) {
    if (std::exchange(ranks[row], ascending.size()) != 0) ascending.push_back(row);
  }
  for (Row& row : rows) row = ranks[row];
  return ascending;
}

/// Throws InputError as a graph of `source` would.
void check_values(const Source& source, Metric metric, Workers& workers) {
  if (metric == Metric::inner_product) metric = Metric::euclidean;
  SampleStatistics stats = sample_statistics(source, metric, workers);
  scan_statistics(source, stats, workers);
}

class GraphOfParts {
 public:
  GraphOfParts(Backend& backend, const GraphCall& call, const Grouping& grouping)
      : backend_(backend), call_(call), grouping_(grouping), members_(grouping) {}

  GraphReport run() {
    GraphCall exact = call_;
    exact.request.method = Method::exact;
    const std::size_t bytes = backend_.row_bytes(graph_workload(exact, ValueType::float64));
    GroupParts parts = divide_groups(backend_, call_.source.shape(), call_.request.metric,
                                     {grouping_, bytes}, {grouping_, 0});
    for (const std::vector<Row>& groups : parts.batches) {
      const std::vector<Row> unfinished = solve_batch(groups);
      parts.alone.insert(parts.alone.end(), unfinished.begin(), unfinished.end());
    }
    if (!parts.alone.empty()) prefault();
    std::vector<GraphReport> reports(parts.alone.size());
    for_each_alone(backend_, parts, grouping_, call_.workers,
                   [&](std::size_t i, Backend& device, Workers& workers) {
                     reports[i] = solve_alone(parts.alone[i], device, workers);
                   });
    if (call_.output.self) {
      for_each_index(grouping_.rows(), call_.workers, [&](Row row) {
        call_.output.set(row, {0, row});
      });
    }
    return join_reports(reports, parts, grouping_, grouping_, answers().k);
  }

 private:
  GraphOutput answers() const { return call_.output.without_self(grouping_.rows()); }

  void prefault() {
    if (backend_.traits().leaves_host_idle && !prefaulter_)
      prefaulter_.emplace(call_.output, grouping_.rows(), call_.workers.size());
  }

  /// Returns what `scan_groups` does.
  std::vector<Row> solve_batch(const std::vector<Row>& groups) {
    std::vector<Row> order = members_.of(groups);
    GraphOutput output = answers();
    output.k = std::min(output.k, largest_group(grouping_, groups) - 1);
    if (order.size() == grouping_.rows()) return scan(call_.source, output, groups, order);

    const RowSubset subset(call_.source, replace_by_ranks(order, grouping_.rows()));
    OwnedResult found({order.size(), output.k});
    try {
      std::vector<Row> unfinished = scan(subset, found.output(), groups, order);
      copy_part({found, subset.rows(), subset.rows()}, answers(), grouping_.rows(), call_.workers);
      return unfinished;
    } catch (const InputError& error) {
      throw in_whole_source(error, subset.rows());
    }
  }

  /// `order` sorts the rows of `source` into `groups`.
  std::vector<Row> scan(const Source& source, GraphOutput output, const std::vector<Row>& groups,
                        const std::vector<Row>& order) {
    Progress& progress = call_.workers.progress();
    progress.enter("loading");
    const SampleStatistics stats = sample_statistics(source, call_.request.metric, call_.workers);
    // Loading checks the values, even where there is no neighbour to find.
    const auto dataset = backend_.load(GraphJob{source, stats, output, call_.workers});
    if (output.k == 0) return {};
    prefault();
    KnnScan& lists = dataset->arrange(order).start_lists(output.k);
    const ScanSetup setup{backend_.traits(), source.shape(), output.k};
    std::vector<Row> unfinished =
        scan_groups({lists, setup, groups, grouping_, grouping_, progress});
    progress.enter("writing the result");
    lists.write();
    refuse_graph_underflow({source, call_.request, output, call_.workers}, dataset->scaling());
    return unfinished;
  }

  GraphReport solve_alone(Row group, Backend& device, Workers& workers) const {
    const RowSubset subset(call_.source, members_.of({group}));
    const std::vector<Row>& rows = subset.rows();
    try {
      if (rows.size() == 1 || answers().k == 0) {
        check_values(subset, call_.request.metric, workers);
        return {};
      }
      OwnedResult found({rows.size(), std::min(answers().k, rows.size() - 1)});
      const GraphReport report =
          build_graph(device, {subset, call_.request, found.output(), workers});
      copy_part({found, rows, rows}, answers(), grouping_.rows(), workers);
      return report;
    } catch (const InputError& error) {
      throw in_whole_source(error, rows);
    }
  }

  Backend& backend_;
  const GraphCall& call_;
  const Grouping& grouping_;
  GroupMembers members_;
  std::optional<Prefaulter> prefaulter_;
};

/// Fills the output and returns true, if the back end has one exact index for all the groups.
bool graph_by_one_index(Backend& backend, GraphCall call, const Grouping& grouping) {
  if (call.request.method == Method::descent || call.request.metric == Metric::inner_product)
    return false;
  call.request.method = Method::exact;
  if (!has_few_columns(call.source.shape().cols, call.request.metric) ||
      call.output.others() == 0 || !fits_whole(backend, call, ValueType::float64)) {
    return false;
  }
  call.workers.progress().enter("loading");
  const SampleStatistics stats = sample_statistics(call.source, call.request.metric, call.workers);
  const auto dataset = backend.load(GraphJob{call.source, stats, call.output, call.workers});
  std::optional<Prefaulter> prefaulter;
  if (backend.traits().leaves_host_idle)
    prefaulter.emplace(call.output, grouping.rows(), call.workers.size());
  if (!dataset->grouped_graph_by_exact_index(grouping)) return false;
  refuse_graph_underflow(call, dataset->scaling());
  return true;
}

}  // namespace

GraphReport grouped_graph(Backend& backend, const GraphCall& call, const Grouping& grouping) {
  if (grouping.sizes()[grouping.of(0)] == grouping.rows()) return build_graph(backend, call);
  if (graph_by_one_index(backend, call, grouping)) return {};
  return GraphOfParts(backend, call, grouping).run();
}

}  // namespace warpknn
