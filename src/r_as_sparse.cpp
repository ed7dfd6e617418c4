// The export behind as_sparse(). A dgCMatrix lies by column, and a neighbour is a column, so this
// is a counting sort of a result's entries by neighbour.
#include <Rcpp/Lightest>

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <vector>

#include "core/base/errors.h"
#include "core/base/loops.h"
#include "glue/errors.h"
#include "glue/memory.h"
#include "glue/monitor.h"

namespace warpknn::r {
namespace {

/// Writes the slot `p`: where each column's entries start, followed by the total of entries.
void find_starts(SEXP idx, int columns, int* starts, Progress& progress) {
  const auto* neighbours = static_cast<const int*>(read_only_data(idx));
  std::fill_n(starts, columns + 1, 0);
  for_each_in_turn(length_of(idx), progress, [&](std::size_t at) {
    const int neighbour = neighbours[at];
    if (neighbour == NA_INTEGER) return;
    if (neighbour < 1 || neighbour > columns) throw InputError("It lists a row that is not there.");
    ++starts[neighbour];
  });
  std::partial_sum(starts, starts + columns + 1, starts);
}

/// `idx` is an integer matrix of under 2^31 entries. `dist` is a double one of its shape, or NULL
/// for values of 1.
Rcpp::List sparse_slots(SEXP idx, SEXP dist, int columns) {
  const std::size_t rows = Rf_nrows(idx);
  const std::size_t size = Rf_xlength(idx);
  const auto* neighbours = static_cast<const int*>(read_only_data(idx));
  const auto* distances =
      Rf_isNull(dist) ? nullptr : static_cast<const double*>(read_only_data(dist));

  SessionMonitor monitor(R_NilValue);
  Progress progress(monitor);
  progress.enter("sorting");

  const auto allocate = [&](SEXPTYPE type, std::size_t count) {
    return allocate_vector(type, count, too_large(size), Cause::large_k);
  };
  const Rcpp::RObject p = allocate(INTSXP, columns + std::size_t{1});
  find_starts(idx, columns, INTEGER(p), progress);
  const Rcpp::RObject i = allocate(INTSXP, INTEGER(p)[columns]);
  const Rcpp::RObject x = allocate(REALSXP, INTEGER(p)[columns]);
  int* const entry_rows = INTEGER(i);
  double* const values = REAL(x);

  // Taking the rows in order leaves each column ascending.
  std::vector<int> next(INTEGER(p), INTEGER(p) + columns);
  for_each_in_turn(rows, progress, [&](std::size_t row) {
    for (std::size_t at = row; at < size; at += rows) {
      if (neighbours[at] == NA_INTEGER) continue;
      const int place = next[neighbours[at] - 1]++;
      entry_rows[place] = static_cast<int>(row);
      values[place] = distances != nullptr ? distances[at] : 1;
    }
  });
  return Rcpp::List::create(Rcpp::Named("p") = p, Rcpp::Named("i") = i, Rcpp::Named("x") = x);
}

}  // namespace
}  // namespace warpknn::r

// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_sparse_slots(SEXP idx, SEXP dist, int columns) {
  return warpknn::r::value_or_failure([&] { return warpknn::r::sparse_slots(idx, dist, columns); });
}
