// Which cells the triangle inequality rules out for which.
#pragma once

#include <cstdint>
#include <vector>

#include "cuda/ivf/kmeans.cuh"

namespace warpknn::cuda {

/// Sets the radii and the gaps of cells that have their centres and homes.
void measure_ivf_lists(Context& context, const Dataset& data, IvfLists& ivf_lists);

/// `ScanEngine::prune_by_triangles`, for `others` neighbours.
std::vector<std::uint8_t> prune_by_triangles(Context& context, const Visit& visit,
                                             std::size_t others);

/// `ScanEngine::ivf_lists_within`.
std::vector<std::uint8_t> ivf_lists_within(Context& context, const Visit& visit, double radius);

}  // namespace warpknn::cuda
