// For results whose size depends on the data, which the core counts before R allocates them.
#pragma once

#include <Rcpp/Lightest>

#include "core/base/output_size.h"
#include "glue/errors.h"

namespace warpknn::r {

/// As `value_or_failure`. But if the result has more entries than the job allows, this returns
/// their number as `oversized` and whether it is `estimated`, for `run_sized()` in R to act on.
template <class Body>
Rcpp::RObject value_or_size(const Body& body) {
  return value_or_failure([&]() -> Rcpp::List {
    try {
      return body();
    } catch (const Oversized& size) {
      return Rcpp::List::create(Rcpp::Named("oversized") = size.entries,
                                Rcpp::Named("estimated") = size.estimated);
    }
  });
}

}  // namespace warpknn::r
