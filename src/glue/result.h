// Allocates the parts of a result in R's memory, so that the core writes them in place.
#pragma once

#include <Rcpp/Lightest>

#include <algorithm>
#include <cstddef>
#include <vector>

#include "core/base/errors.h"
#include "core/base/loops.h"
#include "core/base/progress.h"
#include "core/base/types.h"
#include "glue/memory.h"

namespace warpknn::r {

/// The numbers that R gives these rows.
inline std::vector<int> counted_from_one(const std::vector<Row>& rows) {
  std::vector<int> numbers(rows.begin(), rows.end());
  for (int& number : numbers) ++number;
  return numbers;
}

/// The `idx` and `dist` matrices. They start uninitialised: the core writes every entry, and first
/// touches their pages from many threads, which is far faster than clearing them from one.
class ResultMatrices {
 public:
  /// `row_names` is NULL or has `shape.rows` entries. Throws HostMemoryError.
  ResultMatrices(Shape shape, SEXP row_names) {
    const Rcpp::List dimnames = Rcpp::List::create(row_names, R_NilValue);
    const auto allocate = [&](R_xlen_t slot, SEXPTYPE type) {
      const SEXP matrix = SET_VECTOR_ELT(
          matrices_, slot,
          Rf_allocMatrix(type, static_cast<int>(shape.rows), static_cast<int>(shape.cols)));
      if (!Rf_isNull(row_names)) Rf_setAttrib(matrix, R_DimNamesSymbol, dimnames);
    };
    const auto allocate_both = [&] {
      allocate(0, INTSXP);
      allocate(1, REALSXP);
      return R_NilValue;
    };
    const std::size_t bytes = shape.rows * shape.cols * (sizeof(int) + sizeof(double));
    if (bytes <= kSmallBytes) {
      Rcpp::unwindProtect(allocate_both);
    } else if (!try_allocating(allocate_both)) {
      throw HostMemoryError(too_large(shape.rows * shape.cols), Cause::large_k);
    }
  }

  SEXP idx() const { return VECTOR_ELT(matrices_, 0); }
  SEXP dist() const { return VECTOR_ELT(matrices_, 1); }

  /// Fills the columns from number `column` on, counted from 0, with NA.
  void pad_from(std::size_t column, Workers& workers) const {
    const std::size_t filled = column * Rf_nrows(idx());
    int* const rows = INTEGER(idx()) + filled;
    double* const distances = REAL(dist()) + filled;
    const Chunks chunks{length_of(idx()) - filled, 1 << 20};
    for_each_chunk(chunks, workers, [&](std::size_t first, std::size_t end, unsigned /*worker*/) {
      std::fill(rows + first, rows + end, NA_INTEGER);
      std::fill(distances + first, distances + end, NA_REAL);
    });
  }

 private:
  /// Up to this size a failure is left to R's own error: catching one takes as long as a query.
  static constexpr std::size_t kSmallBytes = std::size_t{1} << 20;

  Rcpp::List matrices_ = Rcpp::List(2);
};

/// Seconds, named by phase.
inline Rcpp::NumericVector wrap_phases(const std::vector<PhaseTime>& times) {
  const auto count = static_cast<R_xlen_t>(times.size());
  Rcpp::NumericVector seconds(count);
  Rcpp::CharacterVector phases(count);
  for (R_xlen_t i = 0; i < count; ++i) {
    seconds[i] = times[i].seconds;
    phases[i] = times[i].phase;
  }
  Rf_setAttrib(seconds, R_NamesSymbol, phases);
  return seconds;
}

}  // namespace warpknn::r
