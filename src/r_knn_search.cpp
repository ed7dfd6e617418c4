// The exports behind knn_search(): for an index, for plain data, and for data in groups.
#include <Rcpp/Lightest>

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "backends.h"
#include "core/verbs/grouped.h"
#include "core/verbs/searcher.h"
#include "core/verbs/two_valued.h"
#include "glue/cache.h"
#include "glue/errors.h"
#include "glue/groups.h"
#include "glue/index.h"
#include "glue/monitor.h"
#include "glue/places.h"
#include "glue/reports.h"
#include "glue/requests.h"
#include "glue/result.h"
#include "glue/settings.h"

namespace warpknn::r {
namespace {

/// Completes a search whose output has been filled and padded.
Rcpp::List wrap_search(const ResultMatrices& result, const SearchCall& call, SEXP metric,
                       const SearchReport& report, const std::string& device) {
  if (is_haversine(metric)) convert_to_metres(call.output, call.queries.shape().rows, call.workers);
  return Rcpp::List::create(
      Named("idx") = result.idx(), Named("dist") = result.dist(),
      Named("info") = wrap_report(report, device, call.workers.progress().times()));
}

/// The searched rows are loaded by now, so any input error is blamed on the queries.
template <class AnySearcher>
Rcpp::List search(const AnySearcher& searcher, const Rcpp::List& queries, const Rcpp::List& job,
                  Workers& workers) try {
  const SEXP metric = job["metric"];
  const auto source = open_rows(queries, metric, workers);
  const auto k = Rcpp::as<std::size_t>(job["k"]);
  const ResultMatrices result({source->shape().rows, k}, queries["names"]);
  const GraphOutput output{INTEGER(result.idx()), REAL(result.dist()), k, false};
  SearchRequest request = as_search_request(job);
  std::vector<Row> filter;
  if (const auto rows = optional_field<SEXP>(job, "filter"))
    request.filter = &(filter = as_rows(*rows));
  const SearchCall call{*source, request, output, workers};
  const SearchReport report = searcher.search(call);
  result.pad_from(report.columns, workers);
  return wrap_search(result, call, metric, report, searcher.device());
} catch (const InputError& error) {
  throw QueryError(error);
}

Rcpp::List search_index(const IndexList& index, const Rcpp::List& queries, const Rcpp::List& job,
                        const Rcpp::List& runtime) {
  Session session(runtime);
  const auto searcher = cache::load(index, as_device_request(runtime["device"]), session.workers);
  return search(*searcher, queries, job, session.workers);
}

Rcpp::List search_data(const Rcpp::List& data, const Rcpp::List& queries, const Rcpp::List& job,
                       const Rcpp::List& runtime) {
  Session session(runtime);
  const auto source = open_rows(data, job["metric"], session.workers);
  const auto count = Rcpp::as<std::size_t>(queries["rows"]);
  const auto backend = open_backend(as_device_request(runtime["device"]), source->shape(), count);
  const Searcher::OneOff rows{*source, metric_field(job), count};
  if (const auto coded = TwoValuedSearcher::load(*backend, rows, session.workers))
    return search(*coded, queries, job, session.workers);
  return search(Searcher(*backend, rows, session.workers), queries, job, session.workers);
}

std::unique_ptr<Source> open_queries(const Rcpp::List& queries, SEXP metric, Workers& workers) try {
  return open_rows(queries, metric, workers);
} catch (const InputError& error) {
  throw QueryError(error);
}

Rcpp::List search_groups(const Rcpp::List& data, const Rcpp::List& queries, const Rcpp::List& job,
                         const Rcpp::List& runtime) try {
  Session session(runtime);
  const SEXP metric = job["metric"];
  const auto targets = open_rows(data, metric, session.workers);
  const auto source = open_queries(queries, metric, session.workers);
  const Shape shape{source->shape().rows, Rcpp::as<std::size_t>(job["k"])};
  const Grouping groups = as_grouping(job["groups"], "codes", session.workers);
  const Grouping query_groups = as_grouping(job["groups"], "query_codes", session.workers);
  const auto backend = open_backend(as_device_request(runtime["device"]), targets->shape(),
                                    queries_per_target(groups, query_groups));
  const ResultMatrices result(shape, queries["names"]);
  const GraphOutput output{INTEGER(result.idx()), REAL(result.dist()), shape.cols, false};
  const SearchCall call{*source, as_search_request(job), output, session.workers};
  const SearchReport report =
      grouped_search(*backend, {*targets, metric_field(job), groups, query_groups}, call);
  pad_small_groups(output, groups, query_groups, session.workers);
  return wrap_search(result, call, metric, report, backend->name());
} catch (const GroupedQueryError& error) {
  throw QueryError(error);
}

}  // namespace
}  // namespace warpknn::r

using warpknn::r::value_or_failure;

// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_search_index(SEXP index, const Rcpp::List& queries, const Rcpp::List& job,
                               const Rcpp::List& runtime) {
  return value_or_failure([&] {
    return warpknn::r::search_index(warpknn::r::IndexList(index), queries, job, runtime);
  });
}

// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_search_data(const Rcpp::List& data, const Rcpp::List& queries,
                              const Rcpp::List& job, const Rcpp::List& runtime) {
  return value_or_failure([&] { return warpknn::r::search_data(data, queries, job, runtime); });
}

// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_search_groups(const Rcpp::List& data, const Rcpp::List& queries,
                                const Rcpp::List& job, const Rcpp::List& runtime) {
  return value_or_failure([&] { return warpknn::r::search_groups(data, queries, job, runtime); });
}
