// Helps with outputs whose rows differ in length, as in a radius search or a shared-neighbour
// graph. Their rows are counted first, and cut into batches that fit the device. Each batch is then
// computed, and compacted to the items that are wanted.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cub/device/device_select.cuh>
#include <vector>

#include "cuda/runtime/buffer.cuh"

namespace warpknn::cuda {

/// Consecutive rows of an output that are worked on together.
struct RowBatch {
  Range rows;
  std::size_t items = 0;
};

/// Cuts rows with these `lengths` into batches of at most `capacity` items, or of one longer row.
/// The batches cover every row once, in order.
inline std::vector<RowBatch> batch_rows(const std::vector<std::uint32_t>& lengths,
                                        std::size_t capacity) {
  std::vector<RowBatch> batches;
  for (Row row = 0; row < lengths.size(); ++row) {
    if (batches.empty() || batches.back().items + lengths[row] > capacity)
      batches.push_back({{row, row}});
    ++batches.back().rows.end;
    batches.back().items += lengths[row];
  }
  return batches;
}

/// Moves the items that `keep` accepts to the front in their order, waits for the stream, and
/// returns their number. `count` must be below 2^31.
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
