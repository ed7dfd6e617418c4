#include "core/verbs/separated_graph.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/base/buffer.h"
#include "core/base/errors.h"
#include "core/base/loops.h"
#include "core/base/owned_result.h"
#include "core/data/subset.h"
#include "core/data/subset_batches.h"
#include "core/knn/ball_cover.h"
#include "core/knn/graph.h"
#include "core/verbs/knn_graph.h"
#include "core/verbs/searcher.h"
#include "core/verbs/separated_report.h"

namespace warpknn {
namespace {

class Separation {
 public:
  Separation(Backend& backend, const GraphCall& call, const BallCover& cover)
      : backend_(backend),
        call_(call),
        cover_(cover),
        division_(cover.divide(call.workers)),
        report_(rows()) {}

  std::optional<GraphReport> run() {
    if (!division_.divides()) return std::nullopt;
    // Each part writes all over the output, and so would fault every small page.
    prefer_huge_pages(call_.output.dist, rows() * call_.output.k * sizeof(double));
    prefer_huge_pages(call_.output.idx, rows() * call_.output.k * sizeof(int));
    for_each_subset(call_.source, division_.members, call_.workers,
                    [&](Row part, const Source& subset) { solve(part, subset); });
    strays_ = cover_.strays(call_.source, division_.owners, last_distances(), call_.workers);
    for (const Row row : strays_) --solved_[division_.owners[row]].rows;
    for (const Solved& part : solved_) report_.add(part.report, part.rows);
    search_strays();
    if (call_.output.self)
      for_each_index(rows(), call_.workers, [&](Row row) { call_.output.set(row, {0, row}); });
    GraphReport whole = report_.whole();
    for (const auto total :
         {&GraphReport::ivf_lists, &GraphReport::rescanned_rows, &GraphReport::brute_force_rows}) {
      whole.*total = 0;
      for (const Solved& part : solved_) whole.*total += part.report.*total;
    }
    if (call_.request.method == Method::descent && whole.method == Method::exact) {
      whole.method = Method::descent;
      whole.exact_rows = rows();
    }
    return whole;
  }

 private:
  /// A part's graph, and how many rows have their answers from it.
  struct Solved {
    GraphReport report;
    std::size_t rows = 0;
  };

  std::size_t rows() const { return division_.owners.size(); }
  std::size_t others() const { return call_.output.others(); }
  GraphOutput answers() const { return call_.output.without_self(rows()); }
  double* last_distances() const { return answers().dist + (others() - 1) * rows(); }

  /// `subset` has the part's rows.
  void solve(Row part, const Source& subset) {
    const std::vector<Row>& numbers = division_.members[part];
    std::vector<Row> owned;
    for_each_in_turn(numbers.size(), call_.workers.progress(), [&](Row i) {
      if (division_.owners[numbers[i]] == part) owned.push_back(i);
    });
    solved_.push_back({{}, owned.size()});
    if (owned.empty() || numbers.size() <= others()) {
      // That makes them strays.
      for (const Row i : owned) last_distances()[numbers[i]] = HUGE_VAL;
      return;
    }
    OwnedResult found({numbers.size(), others()});
    solved_.back().report =
        build_graph(backend_, {subset, call_.request, found.output(), call_.workers});

    const GraphOutput output = answers();
    for_each_chunk({owned.size(), 1024}, call_.workers, [&](Row first, Row end, unsigned) {
      for (std::size_t col = 0; col < output.k; ++col) {
        for (Row i = first; i < end; ++i) {
          const Neighbour one = found.at(owned[i], col);
          output.set(col * rows() + numbers[owned[i]], {one.distance, numbers[one.row]});
        }
      }
    });
  }

  void search_strays() {
    if (strays_.empty()) return;
    OwnedResult found({strays_.size(), others() + 1});
    // Each query finds itself, which must not count towards the target.
    const double share = static_cast<double>(others()) / static_cast<double>(others() + 1);
    SearchRequest request;
    request.recall = 1 - share * (1 - call_.request.recall);
    // The report of a method that the user has named must not become that of another.
    if (call_.request.method != Method::automatic) request.method = SearchMethod::exact;
    const SearchReport searched =
        Searcher(backend_, {call_.source, call_.request.metric, strays_.size(), true},
                 call_.workers)
            .search({RowSubset(call_.source, strays_), request, found.output(), call_.workers});
    for_each_index(strays_.size(), call_.workers, [&](std::size_t i) {
      const std::vector<Neighbour> answer = without_self(found.row(i, nullptr), strays_[i]);
      for (std::size_t col = 0; col < answer.size(); ++col)
        answers().set(col * rows() + strays_[i], answer[col]);
    });

    GraphReport report;
    if (searched.method != SearchMethod::exact) report.method = Method::ivf_lists;
    report.recall = 1 - (1 - searched.recall) / share;
    report.exact_rows = searched.exact_rows;
    report.probes = searched.probes;
    report.streamed = searched.streamed;
    report_.add(report, strays_.size());
  }

  Backend& backend_;
  const GraphCall& call_;
  const BallCover& cover_;
  BallCover::Division division_;
  std::vector<Solved> solved_;
  std::vector<Row> strays_;
  ReportOfParts<GraphReport> report_;
};

}  // namespace

std::optional<GraphReport> separated_graph(Backend& backend, const GraphCall& call,
                                           const SampleStatistics& stats, bool is_streamed) try {
  const Shape shape = call.source.shape();
  const double tree_rows = backend.traits().least_separated_rows;
  // A search of a k-d tree looks at up to about 4^cols rows.
  if (std::pow(4.0, static_cast<double>(shape.cols)) < tree_rows) return std::nullopt;
  const bool is_descent = call.request.method == Method::descent;
  if (call.output.others() == 0 ||
      ((is_descent || is_streamed) && !backend.traits().separates_every_job)) {
    return std::nullopt;
  }
  const double least_rows = std::max(
      {least_close_rows(shape.rows), static_cast<double>(call.output.others()), tree_rows});
  const CoverJob job{call.source, stats, least_rows, tree_rows > 0, call.workers};
  if (!may_need_balls(job)) return std::nullopt;
  const bool tries_tree =
      !job.has_tree && shape.cols <= kNarrowTreeCols && !is_descent && !is_streamed;
  if (tries_tree && graph_by_exact_index(backend, call, stats)) return GraphReport{};

  call.workers.progress().enter("clustering");
  const BallCover cover(job);
  if (cover.parts() == 1) return std::nullopt;
  std::optional<GraphReport> report = Separation(backend, call, cover).run();
  if (report && is_streamed) report->streamed = true;
  return report;
} catch (const InputError&) {
  return std::nullopt;
}

}  // namespace warpknn
