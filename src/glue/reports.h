// Converts the core's account of what ran into fields of a result's `info`. The names and strings
// here are the ones that users see, and the help page `warpknn_result` describes them.
#pragma once

#include <Rcpp/Lightest>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "core/verbs/knn_graph.h"
#include "core/verbs/searcher.h"
#include "glue/result.h"

namespace warpknn::r {

using Rcpp::Named;

inline const char* method_name(Method method) {
  if (method == Method::descent) return "nndescent";
  return method == Method::ivf_lists ? "cells" : "exact";
}

/// The fields of a graph's `info` that say how its method was set up, and how much work it did.
inline Rcpp::List wrap_settings(const GraphReport& report) {
  const auto count = [](std::size_t value) { return static_cast<int>(value); };
  return Rcpp::List::create(
      Named("streamed") = report.streamed, Named("cells") = count(report.ivf_lists),
      Named("rescanned_rows") = count(report.rescanned_rows),
      Named("direct_rows") = count(report.brute_force_rows), Named("degree") = count(report.degree),
      Named("intermediate_degree") = count(report.intermediate_degree),
      Named("probes") = count(report.probes), Named("iterations") = count(report.iterations),
      Named("exact_rows") = count(report.exact_rows));
}

inline const char* method_name(SearchMethod method) {
  if (method == SearchMethod::cagra) return "cagra";
  return method == SearchMethod::ivf_lists ? "cells" : "exact";
}

inline Rcpp::String blocks_name(const SearchReport& report) {
  if (report.method != SearchMethod::cagra) return NA_STRING;
  if (report.beam_search.blocks == Blocks::automatic) return "auto";
  return report.beam_search.blocks == Blocks::single ? "single" : "multi";
}

/// The fields of a search's `info` that depend on what ran.
inline Rcpp::List wrap_report(const SearchReport& report, const std::string& device,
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

}  // namespace warpknn::r
