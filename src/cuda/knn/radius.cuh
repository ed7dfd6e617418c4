// Radius search on the GPU. A scan of the reduced rows collects every pair that may be within the
// radius, and distances in double then decide, so the result is exact.
#pragma once

#include "cuda/ivf/kmeans.cuh"

namespace warpknn::cuda {

/// Passes the plan's pairs that are within the radius to `job.take`, on any worker and in any
/// order.
void find_within(Context& context, Workers& workers, const Sides& sides, const RadiusScan& job);

}  // namespace warpknn::cuda
