#include "cuda/base/groups.cuh"

#include <cub/device/device_radix_sort.cuh>

#include "cuda/runtime/launch.cuh"

namespace warpknn::cuda {

Groups group_by_label(Context& context, const Buffer<Row>& rows, const ListId* labels,
                      std::size_t label_count) {
  const auto count = static_cast<Row>(rows.size());
  Groups groups;
  groups.rows = Buffer<Row>(context, count);
  groups.starts = Buffer<Row>(context, label_count + 1);
  const Buffer<ListId> sorted(context, count);
  int bits = 1;
  while ((label_count - 1) >> bits != 0) ++bits;
  with_scratch(context, "sort rows by label", [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, labels, sorted.data(), rows.data(),
                                           groups.rows.data(), count, 0, bits,
                                           context.queue().stream);
  });

  for_each(context.queue(), "find_starts", std::size_t{count} + 1,
           [count, label_count, sorted = sorted.data(),
            starts = groups.starts.data()] __device__(std::size_t i) {
             const std::size_t last = i < count ? sorted[i] : label_count;
             for (std::size_t label = i > 0 ? sorted[i - 1] + 1 : 0; label <= last; ++label)
               starts[label] = i;
           });
  return groups;
}

}  // namespace warpknn::cuda
