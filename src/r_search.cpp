// The glue of knn_search().
#include <Rcpp/Lightest>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "backends.h"
#include "core/verbs/searcher.h"
#include "glue/cache.h"
#include "glue/errors.h"
#include "glue/index.h"
#include "glue/monitor.h"
#include "glue/result.h"
#include "glue/settings.h"
#include "glue/source.h"

namespace warpknn::r {
namespace {

using Rcpp::Named;

CagraSettings as_cagra_settings(const Rcpp::List& cagra) {
  CagraSettings settings;
  settings.itopk = optional_field<int>(cagra, "itopk");
  settings.width = optional_field<int>(cagra, "width");
  settings.max_iterations = optional_field<int>(cagra, "max_iterations");
  settings.blocks = choice_field<Blocks>(
      cagra, "blocks",
      {{"auto", Blocks::automatic}, {"single", Blocks::single}, {"multi", Blocks::multi}});
  settings.persistent = Rcpp::as<bool>(cagra["persistent"]);
  return settings;
}

SearchRequest as_search_request(const Rcpp::List& job) {
  SearchRequest request;
  request.method = choice_field<SearchMethod>(job, "method",
                                              {{"auto", SearchMethod::automatic},
                                               {"exact", SearchMethod::exact},
                                               {"cagra", SearchMethod::cagra}});
  request.recall = Rcpp::as<double>(job["recall"]);
  if (const auto cagra = optional_field<Rcpp::List>(job, "cagra")) {
    request.cagra = as_cagra_settings(*cagra);
  }
  if (const auto filter = optional_field<SEXP>(job, "filter")) {
    request.filter = static_cast<const std::uint8_t*>(read_only_data(*filter));
  }
  return request;
}

const char* method_name(SearchMethod method) {
  if (method == SearchMethod::cagra) return "cagra";
  return method == SearchMethod::ivf_lists ? "cells" : "exact";
}

Rcpp::String blocks_name(const SearchReport& report) {
  if (report.method != SearchMethod::cagra) return NA_STRING;
  if (report.beam_search.blocks == Blocks::automatic) return "auto";
  return report.beam_search.blocks == Blocks::single ? "single" : "multi";
}

/// The fields of `info` that depend on what ran.
Rcpp::List wrap_report(const SearchReport& report, const std::string& device,
                       const std::vector<PhaseTime>& times) {
  const auto count = [](std::size_t value) { return static_cast<int>(value); };
  const BeamSearch& beam_search = report.beam_search;
  double seconds = 0;
  for (const PhaseTime& time : times) seconds += time.seconds;
  return Rcpp::List::create(
      Named("method") = method_name(report.method), Named("device") = device,
      Named("recall") = report.recall, Named("estimated") = report.estimated,
      Named("seconds") = seconds, Named("itopk") = count(beam_search.itopk),
      Named("width") = count(beam_search.width),
      Named("edges") = count(beam_search.itopk > 0 ? beam_search.edges : 0),
      Named("max_iterations") =
          beam_search.max_iterations == UINT32_MAX ? R_PosInf : beam_search.max_iterations,
      Named("blocks") = blocks_name(report), Named("persistent") = beam_search.persistent,
      Named("streamed") = report.streamed, Named("probes") = count(report.probes),
      Named("exact_rows") = count(report.exact_rows), Named("phases") = wrap_phases(times));
}

Rcpp::List search(const Searcher& searcher, const Rcpp::List& queries, const Rcpp::List& job,
                  Workers& workers) try {
  const auto source = open_source(queries, workers);
  const auto k = Rcpp::as<std::size_t>(job["k"]);
  const ResultMatrices result({source->shape().rows, k}, queries["names"]);
  const GraphOutput output{INTEGER(result.idx()), REAL(result.dist()), k, false};
  const SearchReport report = searcher.search({*source, as_search_request(job), output, workers});
  result.pad_from(report.columns, workers);

  return Rcpp::List::create(
      Named("idx") = result.idx(), Named("dist") = result.dist(),
      Named("info") = wrap_report(report, searcher.device(), workers.progress().times()));
} catch (const InputError& error) {
  throw QueryError(error.what());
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
  const auto source = open_source(data, session.workers);
  const auto count = Rcpp::as<std::size_t>(queries["rows"]);
  const auto backend = open_backend(as_device_request(runtime["device"]), source->shape(), count);
  const Searcher searcher(*backend, {*source, metric_field(job), count}, session.workers);
  return search(searcher, queries, job, session.workers);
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
