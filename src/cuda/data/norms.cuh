// The L2-norm kernel, which makes filter rows from stored ones.
#pragma once

#include "cuda/data/dataset.cuh"

namespace warpknn::cuda {

struct Rounding {
  float largest_residual;
  float largest_squared;
  int directionless;  ///< not 0 if some row has no direction
};

/// Fills the maps, filter rows and norms of `data`. That is either `targets` itself, or mapped
/// queries for them. Waits.
Rounding round_rows(Context& context, const Dataset& data, const Dataset& targets);

}  // namespace warpknn::cuda
