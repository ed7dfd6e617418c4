// How C++ exceptions reach R, and how R's long jumps get past C++.
//
// An export wraps its work in `value_or_failure`, which returns an exception as an R value. R then
// raises it as a classed condition that names the user's call and argument (R/utils-glue.R).
#pragma once

#include <Rcpp/Lightest>

#include <exception>
#include <new>
#include <string>
#include <system_error>

#include "core/base/errors.h"

namespace warpknn::r {

/// An InputError about the queries, in a call that reads other data too.
class QueryError : public InputError {
 public:
  using InputError::InputError;
};

/// R could not allocate memory. Unlike other MemoryErrors, it is not retried after freeing the GPU.
class HostMemoryError : public MemoryError {
 public:
  using MemoryError::MemoryError;
};

/// The name by which `failure_text()` in R knows a cause.
inline const char* name_of(Cause cause) {
  constexpr const char* kNames[] = {"other",    "beyond_float", "rounded_flat",
                                    "bad_list", "host_full",    "gpu_full"};
  return kNames[static_cast<int>(cause)];
}

/// The value that `value_or_abort()` in R turns into a condition.
inline Rcpp::RObject failure(const char* kind, const Error& error) {
  using Rcpp::Named;
  Rcpp::List out =
      Rcpp::List::create(Named("kind") = kind, Named("message") = error.what(),
                         Named("cause") = name_of(error.fault.cause),
                         Named("row") = error.fault.row, Named("rows") = error.fault.rows);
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

}  // namespace warpknn::r
