// The nearest rows to queries, among rows that are far closer to their neighbours than to the
// data's centre. As in core/verbs/separated_graph.h, each query is searched for in the part that
// would own it, and the strays among all the rows.
#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "core/base/errors.h"
#include "core/base/loops.h"
#include "core/base/owned_result.h"
#include "core/data/subset.h"
#include "core/search/planner.h"
#include "core/verbs/group_parts.h"
#include "core/verbs/searcher.h"
#include "core/verbs/separated_report.h"

namespace warpknn {
namespace {

/// Fewer queries than this are compared with the rows in double sooner than the rows are divided
/// and loaded again.
constexpr std::size_t kLeastSeparatedQueries = 128;

/// The job of covering `data`. Where there is a k-d tree, it serves all but large clusters.
CoverJob cover_job(const Source& data, const SampleStatistics& stats, Workers& workers) {
  constexpr double kBesideTree = 8;
  const bool has_tree = data.shape().cols <= kNarrowTreeCols;
  const double least_rows = (has_tree ? kBesideTree : 1) * least_close_rows(data.shape().rows);
  return {data, stats, least_rows, has_tree, workers};
}

/// The places among `members` of those that a search's `allowed` passes.
std::vector<Row> allowed_places(const std::vector<Row>& members, const std::uint8_t* allowed) {
  std::vector<Row> places;
  for (Row place = 0; place < members.size(); ++place) {
    if (allowed[members[place]] != 0) places.push_back(place);
  }
  return places;
}

/// Fills an output for some ascending queries from all the rows.
using SearchStrays =
    std::function<SearchReport(const std::vector<Row>& strays, GraphOutput output)>;

/// `allowed` takes the place of the call's filter, as in a QueryJob.
SearchReport search_parts(Backend& backend, const SeparatedRows& rows, const SearchCall& call,
                          const std::uint8_t* allowed, const SearchStrays& search_strays) {
  const std::size_t count = call.queries.shape().rows;
  const std::size_t k = call.output.k;
  const std::vector<Row> owners = rows.cover().owners(call.queries, call.workers);
  const SeparatedRows::OwnedQueries owned = rows.owned_queries(owners, call.workers.progress());
  // The queries of a part that has too few rows keep these, and so are strays.
  double* const last_distances = call.output.dist + (k - 1) * count;
  std::fill_n(last_distances, count, HUGE_VAL);

  std::vector<SearchReport> reports(owned.size());
  rows.for_each_part(backend, owned, call.workers, [&](Row part, const Searcher& searcher) {
    SearchRequest request = call.request;
    std::vector<Row> filter;
    if (allowed != nullptr)
      request.filter = &(filter = allowed_places(rows.members(part), allowed));
    if ((allowed != nullptr ? filter.size() : searcher.rows()) < k) return;
    OwnedResult found({owned[part].size(), k});
    reports[part] = searcher.search(
        {RowSubset(call.queries, owned[part]), request, found.output(), call.workers});
    copy_part({found, owned[part], rows.members(part)}, call.output, count, call.workers);
  });

  const std::vector<Row> strays =
      rows.cover().strays(call.queries, owners, last_distances, call.workers);
  std::vector<std::size_t> lost(owned.size());
  for (const Row query : strays) ++lost[owners[query]];
  ReportOfParts<SearchReport> report(count);
  for (Row part = 0; part < owned.size(); ++part)
    report.add(reports[part], owned[part].size() - lost[part]);
  if (!strays.empty()) {
    OwnedResult found({strays.size(), k});
    report.add(search_strays(strays, found.output()), strays.size());
    replace_answers(call.output, count, strays, found);
  }
  return report.whole();
}

}  // namespace

std::shared_ptr<const SeparatedRows> Searcher::parts_for(const QueryJob& job,
                                                         const SearchRequest& request,
                                                         std::size_t passing) const {
  const bool keeps = parts_kind_ == Parts::kept && is_loaded();
  // A filter spares an undivided search its share of the pairs, but spares the parts little.
  const std::size_t repaying = job.queries.shape().rows * passing / rows();
  // A k-d tree serves rows of few columns.
  if (!traits_.separates_every_job || parts_kind_ == Parts::none ||
      has_few_columns(job.queries.shape().cols, space_.metric()) ||
      request.method == SearchMethod::cagra || repaying < (keeps ? 1 : kLeastSeparatedQueries)) {
    return nullptr;
  }
  Progress& progress = job.workers.progress();
  CoverJob cover = cover_job(space_.source(), stats_, job.workers);
  if (!keeps) cover.least_share = repaying_share(repaying);
  if (!keeps && repaying < kValidatedQueries) cover.times_nearer = kBlurredNearer;
  const bool has_close_rows =
      keeps ? has_close_rows_.get(progress, [&](auto& slot) { slot = may_need_balls(cover); })
            : may_need_balls(cover);
  if (!has_close_rows) return nullptr;
  if (is_loaded()) {
    // The parts have no graph, but a scan of them leaves nothing to brute force.
    SearchCase given = case_of(job, request, passing);
    given.targets.traits = traits_;
    if (would_use_graph(given, job)) return nullptr;
  }
  if (!keeps) return SeparatedRows::for_one_search(cover, repaying);

  const std::shared_ptr<const SeparatedRows>& parts = parts_.get(
      progress, [&](auto& slot) { slot = SeparatedRows::for_index(cover, index_.rows); });
  if (!parts) return nullptr;
  // Nor do they have the index's k-d tree, which may cost less than a scan of one of them.
  const double part_rows =
      static_cast<double>(rows()) / static_cast<double>(parts->cover().parts());
  const double most_pairs = part_rows / device_index_->pair_cost(job);
  return device_index_->has_exact_index(most_pairs, job.workers) ? nullptr : parts;
}

std::optional<SearchReport> Searcher::search_separated(const QueryJob& job,
                                                       const SearchRequest& request,
                                                       std::size_t passing) const {
  const std::shared_ptr<const SeparatedRows> parts = parts_for(job, request, passing);
  if (!parts) return std::nullopt;
  const RowSubset some(job.queries.source(), job.queries.numbers());
  const Source& queries = some.rows().empty() ? job.queries.source() : some;
  const auto search_strays = [&](const std::vector<Row>& strays, GraphOutput output) {
    return route({job.queries.subset(strays), job.allowed, output, job.workers}, request, passing,
                 CloseRows::leave);
  };
  // A part may refuse a value that all the rows take, and does not number it as the user does.
  // It may also find no room beside them. The undivided search then answers, or words the error.
  try {
    SearchReport report =
        search_parts(*backend_->clone_beside(is_loaded() ? bytes_ : 0), *parts,
                     {queries, request, job.output, job.workers}, job.allowed, search_strays);
    report.streamed |= !is_loaded();
    return report;
  } catch (const InputError&) {
    return std::nullopt;
  } catch (const FormatError&) {
    return std::nullopt;
  } catch (const MemoryError&) {
    return std::nullopt;
  }
}

std::function<bool(const QueryJob&)> Searcher::exact_search_of_parts() const {
  if (!traits_.separates_every_job || parts_kind_ != Parts::kept || space_.mips_rows())
    return nullptr;
  return [this](const QueryJob& job) {
    SearchRequest exact;
    exact.method = SearchMethod::exact;
    const std::size_t passing =
        job.allowed == nullptr ? rows() : std::count(job.allowed, job.allowed + rows(), 1);
    return search_separated(job, exact, passing).has_value();
  };
}

}  // namespace warpknn
