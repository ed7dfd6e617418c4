// Reads the fields of a stored list, of which nothing can be assumed. Every check takes constant
// time, and throws a FormatError that names the field.
#pragma once

#include <Rcpp/Lightest>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <string>
#include <vector>

#include "core/base/errors.h"
#include "glue/memory.h"

namespace warpknn::r {

inline void require_field(bool holds, const char* name) {
  if (!holds) throw FormatError("Its field `" + std::string(name) + "` is missing or damaged.");
}

/// R_NilValue if there is none.
inline SEXP find_field(SEXP list, const char* name) {
  if (TYPEOF(list) != VECSXP) return R_NilValue;
  const SEXP names = Rf_getAttrib(list, R_NamesSymbol);
  if (TYPEOF(names) != STRSXP) return R_NilValue;
  for (R_xlen_t i = 0; i < std::min(Rf_xlength(names), Rf_xlength(list)); ++i) {
    if (std::strcmp(CHAR(STRING_ELT(names, i)), name) == 0) return VECTOR_ELT(list, i);
  }
  return R_NilValue;
}

inline SEXP typed_field(SEXP list, const char* name, int type) {
  const SEXP field = find_field(list, name);
  require_field(TYPEOF(field) == type, name);
  return field;
}

inline SEXP sized_field(SEXP list, const char* name, int type, std::size_t length) {
  const SEXP field = typed_field(list, name, type);
  require_field(length_of(field) == length, name);
  return field;
}

/// A vector that is either empty or has `length` entries.
inline SEXP optional_vector(SEXP list, const char* name, int type, std::size_t length) {
  const SEXP field = typed_field(list, name, type);
  require_field(length_of(field) == 0 || length_of(field) == length, name);
  return field;
}

/// One integer from `least` to `most`.
inline std::size_t count_field(SEXP list, const char* name, int least, std::size_t most) {
  const int value = INTEGER_ELT(sized_field(list, name, INTSXP, 1), 0);
  require_field(value >= least && static_cast<std::size_t>(value) <= most, name);
  return value;
}

inline const char* string_field(SEXP list, const char* name) {
  return CHAR(STRING_ELT(sized_field(list, name, STRSXP, 1), 0));
}

/// Null for an empty vector.
template <class T>
const T* elements(SEXP vector) {
  return length_of(vector) == 0 ? nullptr : static_cast<const T*>(read_only_data(vector));
}

template <class T>
std::vector<T> copy_elements(SEXP vector) {
  const T* first = elements<T>(vector);
  return {first, first + length_of(vector)};
}

}  // namespace warpknn::r
