// Removes unwanted items from a device array, in place, keeping the order of the others.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cub/device/device_select.cuh>

#include "cuda/runtime/buffer.cuh"

namespace warpknn::cuda {

/// Moves the items that `keep` accepts to the front, waits for the stream, and returns their
/// number. `count` must be below 2^31.
template <typename T, typename Keep>
std::uint32_t compact(Context& context, T* items, std::size_t count, Keep keep) {
  if (count == 0) return 0;
  const Buffer<std::uint32_t> kept(context, 1);
  with_scratch(context, "compact an array", [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceSelect::If(scratch, bytes, items, kept.data(), static_cast<int>(count), keep,
                                 context.queue().stream);
  });
  return kept.to_host()[0];
}

}  // namespace warpknn::cuda
