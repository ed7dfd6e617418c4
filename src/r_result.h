// The parts of a result, in R's memory.
#pragma once

#include <Rcpp/Lightest>

#include <cstddef>
#include <vector>

#include "core/errors.h"
#include "core/progress.h"
#include "core/types.h"
#include "r_errors.h"

namespace warpknn::r {

/// The `idx` and `dist` matrices. They start uninitialised: the core writes every entry, and first
/// touches their pages from many threads, which is far faster than clearing them from one.
class ResultMatrices {
 public:
  /// `row_names` is NULL or has `shape.rows` entries. Throws MemoryError.
  ResultMatrices(Shape shape, SEXP row_names) {
    const Rcpp::List dimnames = Rcpp::List::create(row_names, R_NilValue);
    const auto allocate = [&](R_xlen_t slot, SEXPTYPE type) {
      const SEXP matrix = SET_VECTOR_ELT(
          matrices_, slot,
          Rf_allocMatrix(type, static_cast<int>(shape.rows), static_cast<int>(shape.cols)));
      if (!Rf_isNull(row_names)) Rf_setAttrib(matrix, R_DimNamesSymbol, dimnames);
    };
    const bool allocated = try_allocating([&] {
      allocate(0, INTSXP);
      allocate(1, REALSXP);
    });
    if (!allocated) {
      const std::size_t bytes = shape.rows * shape.cols * (sizeof(int) + sizeof(double));
      throw MemoryError("The result needs " + with_commas(bytes) +
                        " bytes, which R cannot allocate. Use a smaller `k`, or remove large "
                        "objects.");
    }
  }

  SEXP idx() const { return VECTOR_ELT(matrices_, 0); }
  SEXP dist() const { return VECTOR_ELT(matrices_, 1); }

 private:
  Rcpp::List matrices_ = Rcpp::List(2);
};

/// Seconds, named by phase.
inline Rcpp::NumericVector wrap_phases(const std::vector<PhaseTime>& times) {
  Rcpp::NumericVector seconds;
  for (const PhaseTime& time : times) seconds.push_back(time.seconds, time.phase);
  return seconds;
}

}  // namespace warpknn::r
