// How C++ exceptions reach R, and how R's long jumps get past C++.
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

/// A MemoryError of R's, which freeing the GPU would not cure.
class HostMemoryError : public MemoryError {
 public:
  using MemoryError::MemoryError;
};

/// The value that `value_or_abort()` in R turns into a condition.
inline Rcpp::RObject failure(const char* kind, const std::string& message) {
  Rcpp::List out = Rcpp::List::create(Rcpp::Named("kind") = kind, Rcpp::Named("message") = message);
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
    return failure("queries", error.what());
  } catch (const InputError& error) {
    return failure("input", error.what());
  } catch (const DeviceError& error) {
    return failure("device", error.what());
  } catch (const FormatError& error) {
    return failure("format", error.what());
  } catch (const FileError& error) {
    return failure("file", error.what());
  } catch (const HostMemoryError& error) {
    return failure("memory", error.what());
  } catch (const MemoryError& error) {
    return failure("gpu_memory", error.what());
  } catch (const std::bad_alloc&) {
    return failure("memory",
                   "The host has run out of memory. Remove large objects, or ask for less.");
  } catch (const std::system_error& error) {
    return failure("system", error.what());
  } catch (const std::exception& error) {
    return failure("internal", error.what());
  }
}

}  // namespace warpknn::r
