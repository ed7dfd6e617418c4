// Allocates and reads R's vectors safely from C++. R reports a failed allocation by a long jump,
// which would skip destructors, so these functions catch it and throw instead.
#pragma once

#include <Rcpp/Lightest>

#include <cstddef>
#include <string>

#include "core/base/buffer.h"
#include "glue/errors.h"

namespace warpknn::r {

inline std::size_t length_of(SEXP vector) { return Rf_xlength(vector); }

/// Runs `body`, a call to R's API that can fail only for want of memory, and says if it succeeded.
/// R may jump out of `body`, which therefore must own nothing that has a destructor.
template <class Body>
bool try_allocating(Body body) {
  const auto run = [](void* data) {
    (*static_cast<Body*>(data))();
    return Rf_ScalarLogical(TRUE);
  };
  const auto give_up = [](SEXP /*condition*/, void* /*data*/) { return R_NilValue; };
  return Rcpp::unwindProtect([&] { return R_tryCatchError(run, &body, give_up, nullptr); }) !=
         R_NilValue;
}

/// An uninitialised integer, double or raw vector. Throws HostMemoryError with `refusal` and
/// `cause`.
inline Rcpp::RObject allocate_vector(SEXPTYPE type, std::size_t count, const std::string& refusal,
                                     Cause cause = Cause::other) {
  const Rcpp::List holder(1);
  const auto length = static_cast<R_xlen_t>(count);
  if (!try_allocating([&] { SET_VECTOR_ELT(holder, 0, Rf_allocVector(type, length)); }))
    throw HostMemoryError(refusal, cause);
  Rcpp::RObject vector(VECTOR_ELT(holder, 0));
  // R would otherwise count the holder as a second owner for good.
  SET_VECTOR_ELT(holder, 0, R_NilValue);
  const std::size_t size = type == REALSXP ? sizeof(double) : type == INTSXP ? sizeof(int) : 1;
  prefer_huge_pages(const_cast<void*>(DATAPTR_RO(vector)), count * size);
  return vector;
}

/// The elements of an atomic vector. Read-only access spares a shared vector the copy that R makes
/// for a writer. A vector that R has so far only described, such as `1:n`, is written out here, so
/// that no thread ever calls its class.
inline const void* read_only_data(SEXP vector) {
  const void* data = DATAPTR_OR_NULL(vector);
  if (data == nullptr && !try_allocating([&] { data = DATAPTR_RO(vector); })) {
    throw HostMemoryError("R cannot hold the " + with_commas(length_of(vector)) +
                          " values of the data in memory. Remove large objects, or use fewer "
                          "rows.");
  }
  return data;
}

}  // namespace warpknn::r
