// Principal components, as a start for a layout. They need not be precise for that, so they come
// from a sample of the rows and a fixed number of subspace iterations.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/base/workers.h"
#include "core/data/source.h"
#include "core/layout/coordinates.h"

namespace warpknn {

/// The rows' scores on their first `dims` principal components, up to a shift and one common
/// factor. The values are finite. A column is zero if the rows span too few dimensions for it.
Coordinates principal_scores(const Source& source, std::size_t dims, std::uint64_t seed,
                             Workers& workers);

}  // namespace warpknn
