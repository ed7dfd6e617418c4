#include <unistd.h>

#include "cuda/backend.h"
#include "cuda/runtime/status.cuh"

namespace warpknn::cuda {
namespace {

Inventory explain(cudaError_t status) {
  static_cast<void>(cudaGetLastError());
  if (status == cudaErrorNoDevice) {
    return {Status::no_device,
            "The NVIDIA driver shows no device. Check CUDA_VISIBLE_DEVICES, and on a cluster ask "
            "the scheduler for a GPU.",
            {}};
  }
  if (status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary) {
    return {Status::no_driver,
            "There is no driver for CUDA " + std::to_string(CUDART_VERSION / 1000) +
                " on this machine. Install or update the NVIDIA driver.",
            {}};
  }
  return {Status::failed, "CUDA failed to start: " + describe(status) + ". Check nvidia-smi.", {}};
}

Inventory ask_driver() {
  int count = 0;
  cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess) return explain(status);
  if (count == 0) return explain(cudaErrorNoDevice);
  Inventory found{Status::available, "", {}};
  for (int device = 0; device < count; ++device) {
    cudaDeviceProp card{};
    status = cudaGetDeviceProperties(&card, device);
    if (status != cudaSuccess) return explain(status);
    found.devices.push_back({card.name, card.major, card.minor, card.totalGlobalMem,
                             card.sharedMemPerBlock, card.sharedMemPerBlockOptin});
  }
  return found;
}

}  // namespace

Inventory inventory() {
  // CUDA fixes a process's devices when it starts, so one answer serves for good.
  static const pid_t owner = getpid();
  static const Inventory known = ask_driver();
  if (known.status != Status::available || getpid() == owner) return known;
  return {Status::forked,
          "This process was forked after its parent had started CUDA, so it cannot use the GPU. "
          "Use device = \"cpu\" here, or workers that are new processes, as from "
          "parallel::makeCluster().",
          {}};
}

}  // namespace warpknn::cuda
