// How many cells a data set gets.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/backend/backend.h"

namespace warpknn {

/// Cells that are large beside `others` neighbours, with as many probes as an approximate route
/// may want. Few rows get one cell.
KmeansParams plan_kmeans(std::size_t rows, std::size_t others, const DeviceTraits& traits,
                         std::uint64_t seed);

}  // namespace warpknn
