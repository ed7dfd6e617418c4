// Opens any container that R has described as a `Source`, through which the core reads all input.
#pragma once

#include <Rcpp/Lightest>

#include <memory>

#include "core/base/workers.h"
#include "core/data/source.h"

namespace warpknn::r {

/// A view of the values in `description`, which comes from `as_source()` in R and must outlive it.
/// Reading makes no call to R, so a container that only R can read is first copied (see
/// glue/spool.h). Nothing else is copied.
std::unique_ptr<Source> open_source(const Rcpp::List& description, Workers& workers);

}  // namespace warpknn::r
