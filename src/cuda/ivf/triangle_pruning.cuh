// Which cells the triangle inequality rules out for which.
#pragma once

#include <cstdint>
#include <vector>

#include "cuda/ivf/kmeans.cuh"

namespace warpknn::cuda {

/// Sets the radii and the gaps of cells that have their centres and homes.
void measure_cells(Context& context, const Dataset& data, Cells& cells);

/// `ScanEngine::needed_cells`, for `others` neighbours.
std::vector<std::uint8_t> needed_cells(Context& context, const Visit& visit, std::size_t others);

/// `ScanEngine::cells_within`.
std::vector<std::uint8_t> cells_within(Context& context, const Visit& visit, double radius);

}  // namespace warpknn::cuda
