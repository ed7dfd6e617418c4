#include "cuda/runtime/launch.cuh"

#include <climits>

#include "cuda/runtime/opt_in.h"
#include "cuda/runtime/status.cuh"

namespace warpknn::cuda {

OptInTable opt_ins;

namespace {

cudaFuncAttributes attributes_of(const void* address) {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, address), "load a kernel");
  return attributes;
}

OptInTable::Entry& entry_of(const Queue& queue, detail::ErasedKernel kernel) {
  return opt_ins.find({kernel.address, queue.device}, [&] {
    const cudaFuncAttributes attributes = attributes_of(kernel.address);
    return KernelFacts{kernel.name, attributes.sharedSizeBytes,
                       static_cast<std::size_t>(attributes.maxDynamicSharedSizeBytes),
                       attributes.ptxVersion, attributes.numRegs};
  });
}

}  // namespace

std::size_t detail::max_dynamic_shared(const Queue& queue, ErasedKernel kernel) {
  const std::size_t fixed = entry_of(queue, kernel).facts.static_bytes;
  return queue.shared_limit - std::min(fixed, queue.shared_limit);
}

bool detail::has_clusters(const Queue& queue, ErasedKernel kernel) {
  return !queue.portable && entry_of(queue, kernel).facts.architecture >= 90;
}

int detail::registers(const Queue& queue, ErasedKernel kernel) {
  return entry_of(queue, kernel).facts.registers;
}

void detail::launch(const Queue& queue, ErasedKernel kernel, Grid grid, void* job) {
  if (grid.blocks == 0) return;
  OptInTable::Entry& entry = entry_of(queue, kernel);
  const std::size_t needed = entry.facts.static_bytes + grid.shared_bytes;
  if (needed > queue.shared_limit) {
    throw DeviceError(std::string("The ") + kernel.name + " kernel needs " + with_commas(needed) +
                      " bytes of shared memory per block, but the device allows " +
                      with_commas(queue.shared_limit) + ". Use another GPU, or device = \"cpu\".");
  }
  if (grid.blocks > INT_MAX) check(cudaErrorInvalidConfiguration, "launch a kernel");
  opt_ins.raise(entry, grid.shared_bytes, [&] {
    check(cudaFuncSetAttribute(kernel.address, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(grid.shared_bytes)),
          "opt in to shared memory");
  });
  cudaLaunchAttribute together{};
  if (grid.cluster > 0) {
    together.id = cudaLaunchAttributeClusterDimension;
    together.val.clusterDim = {grid.cluster, 1, 1};
  } else {
    together.id = cudaLaunchAttributeCooperative;
    together.val.cooperative = 1;
  }
  const cudaLaunchConfig_t config{static_cast<unsigned>(grid.blocks),
                                  grid.threads,
                                  grid.shared_bytes,
                                  queue.stream,
                                  &together,
                                  grid.cooperative || grid.cluster > 0 ? 1U : 0U};
  check(cudaLaunchKernelExC(&config, kernel.address, &job), "launch a kernel");
  if (grid.shared_bytes > 0) entry.launched.store(grid.shared_bytes, std::memory_order_relaxed);
}

}  // namespace warpknn::cuda
