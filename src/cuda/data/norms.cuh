// Makes the reduced-precision rows from the stored ones, and measures what rounding lost. The error
// model's bounds rest on those measurements.
#pragma once

#include "cuda/data/dataset.cuh"

namespace warpknn::cuda {

/// The largest `RowNorm` fields over all rows.
struct Rounding {
  float largest_residual;
  float largest_squared;
  int directionless;  ///< not 0 if cosine or correlation is undefined for some row
};

/// Fills the maps, reduced rows and norms of `data`, and waits for the stream. `data` is either
/// `targets` itself, or queries for them that have been mapped already.
Rounding round_rows(Context& context, const Dataset& data, const Dataset& targets);

}  // namespace warpknn::cuda
