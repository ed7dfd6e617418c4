// R's containers as sources.
#pragma once

#include <Rcpp/Lightest>

#include <memory>

#include "core/source.h"

namespace warpknn::r {

/// A view of the values in `description`, which comes from `as_source()` in R and must outlive it.
/// Nothing is copied, and reading makes no call to R.
std::unique_ptr<Source> open_source(const Rcpp::List& description);

}  // namespace warpknn::r
