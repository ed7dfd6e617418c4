// The glue of knn_graph().
#include <Rcpp/Lightest>

#include <cstddef>

#include "backends.h"
#include "core/verbs/knn_graph.h"
#include "glue/errors.h"
#include "glue/monitor.h"
#include "glue/result.h"
#include "glue/settings.h"
#include "glue/source.h"

namespace warpknn::r {
namespace {

using Rcpp::Named;

DescentSettings as_descent_settings(const Rcpp::List& descent) {
  DescentSettings settings;
  settings.degree = optional_field<std::size_t>(descent, "degree");
  settings.intermediate_degree = optional_field<std::size_t>(descent, "intermediate_degree");
  settings.max_iterations = optional_field<std::size_t>(descent, "max_iterations");
  settings.start = choice_field<Start>(descent, "start",
                                       {{"cells", Start::ivf_lists}, {"random", Start::random}});
  return settings;
}

GraphRequest as_graph_request(const Rcpp::List& job) {
  GraphRequest request;
  request.metric = metric_field(job);
  request.method = choice_field<Method>(
      job, "method",
      {{"auto", Method::automatic}, {"exact", Method::exact}, {"nndescent", Method::descent}});
  request.recall = Rcpp::as<double>(job["recall"]);
  request.seed = as_seed(Rcpp::as<double>(job["seed"]));
  if (const auto descent = optional_field<Rcpp::List>(job, "descent")) {
    request.descent = as_descent_settings(*descent);
  }
  return request;
}

const char* method_name(Method method) {
  if (method == Method::descent) return "nndescent";
  return method == Method::ivf_lists ? "cells" : "exact";
}

Rcpp::List wrap_settings(const GraphReport& report) {
  const auto count = [](std::size_t value) { return static_cast<int>(value); };
  return Rcpp::List::create(
      Named("streamed") = report.streamed, Named("cells") = count(report.ivf_lists),
      Named("rescanned_rows") = count(report.rescanned_rows),
      Named("direct_rows") = count(report.brute_force_rows), Named("degree") = count(report.degree),
      Named("intermediate_degree") = count(report.intermediate_degree),
      Named("probes") = count(report.probes), Named("iterations") = count(report.iterations),
      Named("exact_rows") = count(report.exact_rows));
}

Rcpp::List graph(const Rcpp::List& data, const Rcpp::List& job, const Rcpp::List& runtime) {
  Session session(runtime);
  Workers& workers = session.workers;
  const auto source = open_source(data, session.workers);
  const auto backend =
      open_backend(as_device_request(runtime["device"]), source->shape(), source->shape().rows);

  const auto k = Rcpp::as<std::size_t>(job["k"]);
  const ResultMatrices result({source->shape().rows, k}, data["names"]);
  const GraphOutput output{INTEGER(result.idx()), REAL(result.dist()), k,
                           Rcpp::as<bool>(job["self"])};
  const GraphReport report =
      build_graph(*backend, {*source, as_graph_request(job), output, workers});

  return Rcpp::List::create(Named("idx") = result.idx(), Named("dist") = result.dist(),
                            Named("method") = method_name(report.method),
                            Named("device") = backend->name(), Named("recall") = report.recall,
                            Named("settings") = wrap_settings(report),
                            Named("phases") = wrap_phases(workers.progress().times()));
}

}  // namespace
}  // namespace warpknn::r

// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_knn_graph(const Rcpp::List& data, const Rcpp::List& job,
                            const Rcpp::List& runtime) {
  return warpknn::r::value_or_failure([&] { return warpknn::r::graph(data, job, runtime); });
}
