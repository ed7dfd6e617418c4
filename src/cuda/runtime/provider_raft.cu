// The only file that sees RAFT and RMM. It is compiled as C++20 against RAFT's own CCCL, so it
// shares no type of CUB, Thrust or libcu++ with the others.
//
// librmm has a static CUDA runtime of its own. Streams, pools and the current device belong to the
// driver, so the two runtimes agree on them.
#include <algorithm>
#include <cstdint>
#include <cub/device/device_segmented_radix_sort.cuh>
#include <cuda/iterator>
#include <raft/core/resource/cuda_stream.hpp>
#include <raft/core/resource/device_memory_resource.hpp>
#include <raft/core/resources.hpp>
#include <raft/matrix/detail/select_radix.cuh>
#include <raft/version_config.hpp>
#include <rmm/cuda_stream.hpp>
#include <rmm/error.hpp>
#include <rmm/mr/callback_memory_resource.hpp>
#include <rmm/mr/cuda_async_view_memory_resource.hpp>
#include <rmm/mr/pinned_host_memory_resource.hpp>
#include <string>

#include "cuda/backend.h"
#include "cuda/runtime/buffer.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/provider.cuh"

namespace warpknn::cuda {
namespace {

using ::cuda::stream_ref;

/// Narrower lists are left to the caller, whose merge needs no copy and no sort.
constexpr std::size_t kMinSelectWidth = 256;
/// Slots are selected in groups whose gathered keys stay near this size.
constexpr std::size_t kGatherBytes = std::size_t{16} << 20;

/// Returns `call()`, with the errors of RAFT and RMM as ours. `action` is as for check().
template <typename Call>
auto translated(const char* action, Call call) {
  try {
    return call();
  } catch (const Error&) {
    throw;
  } catch (const rmm::out_of_memory&) {
    fail(cudaErrorMemoryAllocation, action);
  } catch (const std::exception& error) {
    // RAFT appends a stack trace to the first line.
    const std::string what = error.what();
    throw DeviceError(
        std::string("RAFT failed to ") + action + ": " + what.substr(0, what.find('\n')) + ".",
        Cause::gpu_failed);
  }
}

/// RAFT's view of a context: its stream, and a workspace that counts against its memory limit.
raft::resources resources_of(Context& context) {
  raft::resources resources;
  raft::resource::set_cuda_stream(resources, stream_ref{context.queue().stream});
  const rmm::mr::callback_memory_resource workspace(
      [&context](std::size_t bytes, stream_ref, void*) { return context.allocate(bytes); },
      [&context](void* memory, std::size_t bytes, stream_ref, void*) {
        context.release(memory, bytes);
      });
  raft::resource::set_workspace_resource(resources, raft::mr::device_resource{workspace}, SIZE_MAX);
  return resources;
}

/// select_k reads rows, so the parts of each of `count` slots from `first` are put side by side.
Buffer<std::uint64_t> gather(Context& context, PartedLists lists, std::size_t first,
                             std::size_t count) {
  Buffer<std::uint64_t> rows(context, count * lists.parts * lists.width);
  for_each(context.queue(), "gather_parts", rows.size(),
           [lists, first, out = rows.data()] __device__(std::size_t i) {
             const std::size_t part = i / lists.width % lists.parts;
             const std::size_t slot = first + i / lists.width / lists.parts;
             out[i] = lists.keys[(part * lists.slots + slot) * lists.width + i % lists.width];
           });
  return rows;
}

/// The `shape.cols` smallest keys of each of the `shape.rows` rows of `keys`, in no order.
///
/// This is the radix selection that raft::matrix::select_k runs for large k. That function chooses
/// at run time, so it would also compile all its warp sorts, at several times the cost.
Buffer<std::uint64_t> select_smallest(Context& context, const raft::resources& resources,
                                      const Buffer<std::uint64_t>& keys, Shape shape) {
  namespace select = raft::matrix::detail::select;
  constexpr int kBitsPerPass = 11;
  constexpr int kThreads = 512;
  Buffer<std::uint64_t> selected(context, shape.rows * shape.cols);
  // Never read, so it does not matter which of two equal keys is chosen.
  const Buffer<int> positions(context, selected.size());
  select::radix::select_k<std::uint64_t, int, kBitsPerPass, kThreads, select::dense_layout<int>>(
      resources, keys.data(), /*in_idx=*/nullptr, static_cast<int>(shape.rows),
      static_cast<int>(keys.size() / shape.rows), static_cast<int>(shape.cols), selected.data(),
      positions.data(), /*select_min=*/true, /*fused_last_filter=*/false, /*len_i=*/nullptr);
  return selected;
}

void sort_rows(Context& context, const Buffer<std::uint64_t>& keys, Shape shape,
               std::uint64_t* out) {
  const auto starts = ::cuda::make_strided_iterator(::cuda::counting_iterator<int>(0),
                                                    static_cast<int>(shape.cols));
  with_scratch(context, "sort neighbours", [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceSegmentedRadixSort::SortKeys(scratch, bytes, keys.data(), out, keys.size(),
                                                   shape.rows, starts, starts + 1, 0, 64,
                                                   context.queue().stream);
  });
}

}  // namespace

Runtime runtime() { return {"RAFT", RAFT_VERSION}; }

Stream make_stream() {
  return translated("create a stream", [] {
    const auto owner = std::make_shared<rmm::cuda_stream>(rmm::cuda_stream::flags::non_blocking);
    return Stream(owner, owner->value());
  });
}

Pinned pin(std::size_t bytes) {
  return translated("pin host memory", [bytes] {
    // The resource has no state, and ignores the stream.
    using Resource = rmm::mr::pinned_host_memory_resource;
    const stream_ref unused{cudaStreamPerThread};
    return Pinned(Resource().allocate(unused, bytes),
                  [=](void* host) { Resource().deallocate(unused, host, bytes); });
  });
}

void* pool_allocate(cudaMemPool_t pool, std::size_t bytes, cudaStream_t stream) {
  return translated("allocate memory", [&]() -> void* {
    try {
      return rmm::mr::cuda_async_view_memory_resource(pool).allocate(stream_ref{stream}, bytes);
    } catch (const rmm::out_of_memory&) {
      return nullptr;
    }
  });
}

void pool_release(cudaMemPool_t pool, void* memory, std::size_t bytes,
                  cudaStream_t stream) noexcept {
  rmm::mr::cuda_async_view_memory_resource(pool).deallocate(stream_ref{stream}, memory, bytes);
}

bool select_from_parts(Context& context, const PartedLists& lists) {
  if (lists.parts < 2 || lists.width < kMinSelectWidth) return false;
  translated("select neighbours", [&] {
    const raft::resources resources = resources_of(context);
    const std::size_t length = lists.parts * lists.width;
    const std::size_t group =
        ceil_div(context.scratch_share(kGatherBytes), length * sizeof(std::uint64_t));
    for (std::size_t first = 0; first < lists.slots; first += group) {
      const std::size_t count = std::min(group, lists.slots - first);
      const auto selected = select_smallest(
          context, resources, gather(context, lists, first, count), {count, lists.width});
      sort_rows(context, selected, {count, lists.width}, lists.keys + first * lists.width);
    }
  });
  return true;
}

}  // namespace warpknn::cuda
