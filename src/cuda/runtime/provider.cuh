// All that differs between the RAFT build and the toolkit build. configure links one of
// provider_raft.cu and provider_toolkit.cu, so every other object is the same in both.
//
// Every function works on the current device, and throws only the errors of core/base/errors.h.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>
#include <memory>

namespace warpknn::cuda {

class Context;

using Stream = std::shared_ptr<CUstream_st>;

/// A stream that never waits for the default stream.
Stream make_stream();

using Pinned = std::shared_ptr<void>;

/// Uninitialised host memory, which kernels can use at the same address.
Pinned pin(std::size_t bytes);

/// Null if the device has no room, which leaves no error for cudaGetLastError(). `bytes` is not 0.
void* pool_allocate(cudaMemPool_t pool, std::size_t bytes, cudaStream_t stream);

/// Fails only on a broken device, which the stream's next wait reports.
void pool_release(cudaMemPool_t pool, void* memory, std::size_t bytes,
                  cudaStream_t stream) noexcept;

/// Ascending lists on the device: `parts` of them for each of `slots` queries. The list of one part
/// and slot starts at (part * slots + slot) * width.
struct PartedLists {
  std::uint64_t* keys;
  std::size_t parts = 0;
  std::size_t slots = 0;
  std::size_t width = 0;
};

/// Leaves each slot's smallest keys, ascending, in the list of its first part. Returns false, and
/// does nothing, if the provider has no selection for lists of this shape.
bool select_from_parts(Context& context, const PartedLists& lists);

}  // namespace warpknn::cuda
