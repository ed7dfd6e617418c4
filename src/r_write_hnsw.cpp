// The exports behind write_hnsw().
#include <Rcpp/Lightest>

#include <fstream>
#include <string>
#include <vector>

#include "backends.h"
#include "core/data/rows.h"
#include "core/verbs/hnsw.h"
#include "glue/errors.h"
#include "glue/index.h"
#include "glue/monitor.h"
#include "glue/settings.h"

// Some rows of a valid index, each as a column. `rows` count from 1, among those not removed.
// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_live_rows(SEXP index, const std::vector<int>& rows, const Rcpp::List& runtime) {
  return warpknn::r::value_or_failure([&] {
    warpknn::r::Session session(runtime);
    const warpknn::Index view = warpknn::r::IndexList(index).view();
    const std::vector<warpknn::Row> live = view.live_numbers();
    std::vector<warpknn::Row> numbers(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) numbers[i] = live.at(rows[i] - 1);
    Rcpp::NumericMatrix values(static_cast<int>(view.rows.shape().cols),
                               static_cast<int>(rows.size()));
    warpknn::gather_rows(view.rows, numbers, values.begin(), session.workers);
    return values;
  });
}

// Returns whether the whole file was written.
// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_write_hnsw(SEXP index, const std::string& path, const Rcpp::List& runtime) {
  return warpknn::r::value_or_failure([&] {
    warpknn::r::Session session(runtime);
    const warpknn::r::IndexList list(index);
    const warpknn::Index view = list.validated(session.workers);
    const warpknn::Shape upper{list.shape().rows / view.graph.edges.width, list.shape().cols};
    const auto backend =
        warpknn::open_backend(warpknn::r::as_device_request(runtime["device"]), upper, upper.rows);
    std::ofstream out(path, std::ios::binary);
    warpknn::write_hnsw(*backend, view, out, session.workers);
    out.close();
    return out.good();
  });
}
