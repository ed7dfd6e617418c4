// Converts the `job` list of a verb into the core's request. R has checked every field already.
#pragma once

#include <Rcpp/Lightest>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "core/verbs/index_build.h"
#include "core/verbs/knn_graph.h"
#include "core/verbs/searcher.h"
#include "glue/fields.h"
#include "glue/settings.h"

namespace warpknn::r {

inline DescentSettings as_descent_settings(const Rcpp::List& descent) {
  DescentSettings settings;
  settings.degree = optional_field<std::size_t>(descent, "degree");
  settings.intermediate_degree = optional_field<std::size_t>(descent, "intermediate_degree");
  settings.max_iterations = optional_field<std::size_t>(descent, "max_iterations");
  settings.start = choice_field<Start>(descent, "start",
                                       {{"cells", Start::ivf_lists}, {"random", Start::random}});
  return settings;
}

inline GraphRequest as_graph_request(const Rcpp::List& job) {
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

inline CagraSettings as_cagra_settings(const Rcpp::List& cagra) {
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

/// R's row numbers, counted from 0.
inline std::vector<Row> as_rows(SEXP numbers) {
  std::vector<Row> rows = copy_elements<Row>(numbers);
  for (Row& row : rows) --row;
  return rows;
}

/// Leaves out the filter, which a request only points to.
inline SearchRequest as_search_request(const Rcpp::List& job) {
  SearchRequest request;
  request.method = choice_field<SearchMethod>(job, "method",
                                              {{"auto", SearchMethod::automatic},
                                               {"exact", SearchMethod::exact},
                                               {"cagra", SearchMethod::cagra}});
  request.recall = Rcpp::as<double>(job["recall"]);
  if (const auto cagra = optional_field<Rcpp::List>(job, "cagra")) {
    request.cagra = as_cagra_settings(*cagra);
  }
  return request;
}

inline IndexRequest as_index_request(const Rcpp::List& job) {
  IndexRequest request;
  request.metric = metric_field(job);
  request.degree = Rcpp::as<std::size_t>(job["degree"]);
  request.intermediate_degree = Rcpp::as<std::size_t>(job["intermediate_degree"]);
  request.precision = find_precision(Rcpp::as<std::string>(job["precision"])).value();
  request.seed = as_seed(Rcpp::as<double>(job["seed"]));
  return request;
}

}  // namespace warpknn::r
