// Reductions over the threads of a block, and an atomic maximum. Their results are the same on
// every run, even in floating point.
#pragma once

#include "cuda/warp/lanes.cuh"

namespace warpknn::cuda {

/// Combines a value over the threads along x, in a fixed order. Either blockDim.x is 32, and each
/// warp reduces by itself, or blockDim.y is 1. Every thread calls this and gets the result.
/// `scratch` has an entry per warp.
template <typename T, typename Op>
__device__ inline T block_reduce(T value, Op op, T* scratch) {
  value = warp_reduce(value, op);
  if (blockDim.x == kWarp) return value;
  __syncthreads();
  if (lane() == 0) scratch[threadIdx.x / kWarp] = value;
  __syncthreads();
  value = scratch[0];
  for (unsigned warp = 1; warp < blockDim.x / kWarp; ++warp) value = op(value, scratch[warp]);
  return value;
}

template <typename T>
__device__ inline T block_sum(T value, T* scratch) {
  return block_reduce(
      value, [](T a, T b) { return a + b; }, scratch);
}

/// Raises `*target` to `value`. Neither is negative or NaN, so their bits order as integers.
__device__ inline void atomic_raise(float* target, float value) {
  if (value > *static_cast<volatile float*>(target)) {
    atomicMax(reinterpret_cast<int*>(target), __float_as_int(value));
  }
}

__device__ inline void atomic_raise(double* target, double value) {
  if (value > *static_cast<volatile double*>(target)) {
    atomicMax(reinterpret_cast<long long*>(target), __double_as_longlong(value));
  }
}

}  // namespace warpknn::cuda
