// How C++ exceptions reach R, and how R's long jumps get past C++.
//
// An export wraps its work in `value_or_failure`, which returns an exception as an R value. R then
// raises it as a classed condition that names the user's call and argument (R/utils-glue.R).
#pragma once

#include <Rcpp/Lightest>

#include <cstddef>
#include <exception>
#include <new>
#include <string>
#include <system_error>
#include <vector>

#include "core/base/errors.h"
#include "core/base/output_size.h"

namespace warpknn::r {

/// An InputError about the queries, in a call that reads other data too.
class QueryError : public InputError {
 public:
  explicit QueryError(const InputError& error) : InputError(error) {}
};

/// R could not allocate memory. Unlike other MemoryErrors, it is not retried after freeing the GPU.
class HostMemoryError : public MemoryError {
 public:
  using MemoryError::MemoryError;
};

/// The message for a result of `entries` entries that R has no room for.
inline std::string too_large(std::size_t entries) {
  return "The result needs " + with_commas(entries * (sizeof(int) + sizeof(double))) +
         " bytes, which R cannot allocate.";
}

/// The names by which `failure_text()` in R knows the causes, in the order of `Cause`.
constexpr const char* kCauseNames[] = {
    "other",     "beyond_float", "rounded_flat", "bad_list",    "bad_slots",
    "host_full", "gpu_full",     "gpu_failed",   "no_such_gpu", "forked",
    "large_k",   "large_radius", "small_prune"};

/// The value that `value_or_abort()` in R turns into a condition. `rows` are the first few of the
/// `count` rows at fault. They and `column` count from 1, and a `column` of 0 means none.
inline Rcpp::RObject failure(const char* kind, const Error& error) {
  using Rcpp::Named;
  const BadRows& bad = error.bad;
  std::vector<int> rows;
  for (const Row row : named_rows(bad.rows)) rows.push_back(static_cast<int>(row) + 1);
  Rcpp::List out = Rcpp::List::create(Named("kind") = kind, Named("message") = error.what(),
                                      Named("cause") = kCauseNames[static_cast<int>(error.cause)],
                                      Named("rows") = rows, Named("count") = bad.rows.size(),
                                      Named("column") = bad.column ? *bad.column + 1 : 0,
                                      Named("complaint") = bad.complaint);
  out.attr("class") = "warpknn_failure";
  return Rcpp::RObject(out);
}

/// Returns what `body` returns, or a failure if it throws. An interrupt or an R error inside
/// `body` travels as Rcpp's own exception, which passes through and resumes R's jump at the export.
template <class Body>
Rcpp::RObject value_or_failure(const Body& body) {
  try {
    return Rcpp::RObject(Rcpp::wrap(body()));
  } catch (const QueryError& error) {
    return failure("queries", error);
  } catch (const InputError& error) {
    return failure("input", error);
  } catch (const DeviceError& error) {
    return failure("device", error);
  } catch (const FormatError& error) {
    return failure("format", error);
  } catch (const FileError& error) {
    return failure("file", error);
  } catch (const HostMemoryError& error) {
    return failure("memory", error);
  } catch (const MemoryError& error) {
    return failure("gpu_memory", error);
  } catch (const std::bad_alloc&) {
    return failure("memory",
                   Error("The host has run out of memory. Remove large objects, or ask for less."));
  } catch (const std::system_error& error) {
    return failure("system", Error(error.what()));
  } catch (const std::exception& error) {
    return failure("internal", Error(error.what()));
  }
}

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
