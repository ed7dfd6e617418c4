// The export behind snn_graph(). It returns the slots of a dgCMatrix.
#include <Rcpp/Lightest>

#include "backends.h"
#include "core/graph/snn.h"
#include "glue/memory.h"
#include "glue/monitor.h"
#include "glue/result.h"
#include "glue/settings.h"

namespace warpknn::r {
namespace {

using Rcpp::Named;

/// `open_backend` chooses a device by the size of an equivalent scan. On the CPU, visiting one
/// reverse neighbour costs about as much as comparing two rows of this many columns.
constexpr std::size_t kColsPerVisit = 200;

Rcpp::List snn(SEXP idx, const Rcpp::List& job, const Rcpp::List& runtime) {
  Session session(runtime);
  const std::size_t rows = Rf_nrows(idx);
  const std::size_t self = Rcpp::as<bool>(job["self"]) ? 1 : 0;
  const std::size_t width = Rf_ncols(idx) + 1 - self;
  const NeighbourLists lists{static_cast<const int*>(read_only_data(idx)) + self * rows,
                             static_cast<Row>(rows), static_cast<std::uint32_t>(width)};
  const SnnRequest request{choice_field<SnnWeight>(job, "weight",
                                                   {{"jaccard", SnnWeight::jaccard},
                                                    {"rank", SnnWeight::rank},
                                                    {"number", SnnWeight::number}}),
                           Rcpp::as<double>(job["prune"]), Rcpp::as<bool>(job["loops"]),
                           Rcpp::as<std::size_t>(job["most"])};
  const auto backend =
      open_backend(as_device_request(runtime["device"]), {rows, kColsPerVisit}, width * width);

  const Rcpp::RObject starts = allocate_vector(
      INTSXP, rows + 1, too_large(rows) + " Use fewer rows, or remove large objects.");
  Rcpp::RObject columns;
  Rcpp::RObject values;
  const auto allocate = [&](std::size_t entries) {
    values = allocate_vector(REALSXP, entries, too_large(entries), Cause::small_prune);
    columns = allocate_vector(INTSXP, entries, too_large(entries), Cause::small_prune);
    return SparseEntries{INTEGER(columns), REAL(values)};
  };
  build_snn(*backend, {lists, request, INTEGER(starts), allocate, session.workers});
  return Rcpp::List::create(Named("p") = starts, Named("i") = columns, Named("x") = values,
                            Named("phases") = wrap_phases(session.workers.progress().times()));
}

}  // namespace
}  // namespace warpknn::r

// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_snn_graph(SEXP idx, const Rcpp::List& job, const Rcpp::List& runtime) {
  return warpknn::r::value_or_size([&] { return warpknn::r::snn(idx, job, runtime); });
}
