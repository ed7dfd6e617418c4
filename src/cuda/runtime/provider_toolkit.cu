// Implements provider.cuh with the CUDA toolkit alone, for a build without RAFT.
#include <string>

#include "cuda/backend.h"
#include "cuda/runtime/provider.cuh"
#include "cuda/runtime/status.cuh"

namespace warpknn::cuda {

Runtime runtime() {
  return {"CUDA toolkit",
          std::to_string(CUDART_VERSION / 1000) + "." + std::to_string(CUDART_VERSION % 1000 / 10)};
}

Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  return {stream, cudaStreamDestroy};
}

Pinned pin(std::size_t bytes) {
  void* host = nullptr;
  check(cudaMallocHost(&host, bytes), "pin host memory");
  return {host, cudaFreeHost};
}

void* pool_allocate(cudaMemPool_t pool, std::size_t bytes, cudaStream_t stream) {
  void* memory = nullptr;
  const cudaError_t status = cudaMallocFromPoolAsync(&memory, bytes, pool, stream);
  if (status == cudaErrorMemoryAllocation) {
    static_cast<void>(cudaGetLastError());
    return nullptr;
  }
  check(status, "allocate memory");
  return memory;
}

void pool_release(cudaMemPool_t /*pool*/, void* memory, std::size_t /*bytes*/,
                  cudaStream_t stream) noexcept {
  static_cast<void>(cudaFreeAsync(memory, stream));
}

bool select_from_parts(Context& /*context*/, const PartedLists& /*lists*/) { return false; }

}  // namespace warpknn::cuda
