// Whole rows of a source, for the passes that are rare enough not to need a back end.
#pragma once

#include <cstddef>
#include <functional>

#include "core/source.h"
#include "core/workers.h"

namespace warpknn {

/// Calls `visit` with each row's number and values, from several threads and in no fixed order.
void for_each_row(const Source& source, Workers& workers,
                  const std::function<void(std::size_t row, const double* values)>& visit);

/// A hash on which equal rows agree, taking -0 to equal 0.
std::uint64_t hash_row(const double* values, std::size_t cols, std::uint64_t seed);

}  // namespace warpknn
