// Triangle pruning: finds the pairs of IVF lists that are too far apart for one to hold a neighbour
// of any query of the other. Bounds are rounded outward, so no true neighbour is ever ruled out.
#pragma once

#include <cstdint>
#include <vector>

#include "cuda/ivf/kmeans.cuh"

namespace warpknn::cuda {

/// Sets the radius of each IVF list, and the squared distances between their centres. The centres
/// and the assignments must be set already.
void measure_ivf_lists(Context& context, const Dataset& data, IvfLists& ivf_lists);

/// `IvfMap::unpruned_lists` for a search of `others` neighbours. Entry number `others` of a query's
/// candidate list bounds how far away those can be.
std::vector<std::uint8_t> prune_by_triangles(Context& context, const ScanState& state,
                                             std::size_t others);

/// `IvfMap::unpruned_lists` for a search within `radius`, in the metric's distance.
std::vector<std::uint8_t> ivf_lists_within(Context& context, const ScanState& state, double radius);

}  // namespace warpknn::cuda
