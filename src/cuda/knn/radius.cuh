// Radius search: the scanner catches the pairs that may be near, and double precision decides.
#pragma once

#include "cuda/ivf/kmeans.cuh"

namespace warpknn::cuda {

/// `ScanEngine::find_within`.
void find_within(Context& context, Workers& workers, const Sides& sides, const RadiusScan& scan);

}  // namespace warpknn::cuda
