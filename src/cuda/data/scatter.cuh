// Takes a sparse source to the device as its stored values alone.
#pragma once

#include "cuda/data/dataset.cuh"

namespace warpknn::cuda {

/// As `upload_rows`, for a sparse source. `rows` is still filled with every value.
template <typename T>
DataStatistics scatter_rows(Context& context, const Load& job, const double* centre, T* rows);

}  // namespace warpknn::cuda
