// Uploads a sparse source. Only its nonzero values cross the bus, and the device writes them into a
// dense array.
#pragma once

#include "cuda/data/dataset.cuh"

namespace warpknn::cuda {

/// Has the contract of `upload_rows`. Every value of `rows` is written, zeros included.
template <typename T>
DataStatistics scatter_rows(Context& context, const LoadJob& job, const double* centre, T* rows);

}  // namespace warpknn::cuda
