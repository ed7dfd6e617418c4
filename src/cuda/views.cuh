// What kernels see of a data set. See core/frame.h for the three forms of a row.
#pragma once

#include <cuda_fp16.h>

#include <cstddef>
#include <cstdint>

#include "core/bounds.h"
#include "core/frame.h"
#include "core/neighbours.h"

namespace warpknn::cuda {

/// The user's values, row-major, in the source's order.
template <typename T>
struct StoredRows {
  using Value = T;

  T* values;
  RowMap* maps;
  std::uint32_t cols;

  __device__ T* row(Row row) const { return values + std::size_t{row} * cols; }
};

/// Half-precision rows, padded with zeros to whole panels.
struct FilterRows {
  __half* values;
  /// -|row|^2 / 2, from which a row's products start. Entry `rows` is minus infinity, and stands
  /// in for the rows past the end of a tile.
  float* bias;
  Row rows;
  std::uint32_t stride;

  __device__ __half* row(Row row) const { return values + std::size_t{row} * stride; }
};

/// Sorted lists of one width, side by side. Empty slots hold `Key::none()`.
template <typename Key>
struct Lists {
  Key* entries;
  std::uint32_t width;

  __device__ Key* operator[](std::size_t list) const { return entries + list * width; }
  __device__ Key last(std::size_t list) const { return (*this)[list][width - 1]; }
};

}  // namespace warpknn::cuda
