// Turns a failed CUDA call into an exception: a MemoryError if the device is out of memory, and
// otherwise a DeviceError.
#pragma once

#include <cuda_runtime.h>

#include <string>

#include "core/base/errors.h"

namespace warpknn::cuda {

inline std::string describe(cudaError_t status) {
  return std::string(cudaGetErrorString(status)) + " (" + cudaGetErrorName(status) + ")";
}

/// Throws the error that `status` stands for. `action` completes "CUDA failed to ...".
[[noreturn]] inline void fail(cudaError_t status, const char* action) {
  // Otherwise CUB would read this status again, as the outcome of its own next launch.
  static_cast<void>(cudaGetLastError());
  const std::string cause = std::string("CUDA failed to ") + action + ": " + describe(status) + ".";
  if (status == cudaErrorMemoryAllocation) throw MemoryError(cause, Cause::gpu_full);
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorUnsupportedPtxVersion) {
    throw DeviceError(cause + " Reinstall warpknn with this GPU in WARPKNN_CUDA_ARCH.");
  }
  throw DeviceError(cause, Cause::gpu_failed);
}

inline void check(cudaError_t status, const char* action) {
  if (status != cudaSuccess) fail(status, action);
}

}  // namespace warpknn::cuda
