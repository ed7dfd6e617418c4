// Launches every kernel of the package. The launcher opts in to the dynamic shared memory that a
// launch needs, and turns failures into exceptions. It never waits for a kernel. Each kernel takes
// a single struct, its *job*.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "core/base/types.h"
#include "cuda/runtime/context.cuh"

namespace warpknn::cuda {

struct Grid {
  std::size_t blocks = 0;  ///< nothing is launched for 0
  dim3 threads;
  std::size_t shared_bytes = 0;  ///< dynamic
  /// All blocks run at once, so that they may wait for one another.
  bool cooperative = false;
  /// If not 0, each run of this many blocks is a cluster, whose blocks run at once. Needs
  /// `Kernel::has_clusters`.
  unsigned cluster = 0;
};

namespace detail {

struct ErasedKernel {
  const char* name;
  const void* address;
};

std::size_t max_dynamic_shared(const Queue& queue, ErasedKernel kernel);
bool has_clusters(const Queue& queue, ErasedKernel kernel);
int registers(const Queue& queue, ErasedKernel kernel);
void launch(const Queue& queue, ErasedKernel kernel, Grid grid, void* job);

}  // namespace detail

template <typename Job>
class Kernel {
 public:
  /// `name` is a literal, for messages and the launch record.
  Kernel(const char* name, void (*function)(Job))
      : erased_{name, reinterpret_cast<const void*>(function)} {}

  /// The most dynamic shared memory that a launch may ask for: the limit less the static part.
  std::size_t max_dynamic_shared(const Queue& queue) const {
    return detail::max_dynamic_shared(queue, erased_);
  }

  /// Whether the code that the device will run was compiled for clusters, and may use them.
  bool has_clusters(const Queue& queue) const { return detail::has_clusters(queue, erased_); }

  /// The registers that each thread starts with, in the code that the device will run.
  int registers(const Queue& queue) const { return detail::registers(queue, erased_); }

  /// Opts in to the shared memory if need be, and launches without waiting. Throws DeviceError
  /// with both byte counts if that is above the limit. The queue's device must be current.
  void launch(const Queue& queue, Grid grid, Job job) const {
    detail::launch(queue, erased_, grid, &job);
  }

 private:
  detail::ErasedKernel erased_;
};

namespace detail {

constexpr unsigned kLoopThreads = 256;

template <typename Body>
struct Loop {
  std::size_t count;
  Body body;
};

template <unsigned Lanes, typename Body>
__global__ __launch_bounds__(kLoopThreads) void loop_kernel(Loop<Body> loop) {
  const std::size_t step = std::size_t{gridDim.x} * (kLoopThreads / Lanes);
  std::size_t item = (std::size_t{blockIdx.x} * kLoopThreads + threadIdx.x) / Lanes;
  for (; item < loop.count; item += step) loop.body(item);
}

}  // namespace detail

/// Runs the device lambda `body(item)` for each item in [0, count), on `Lanes` adjacent threads.
template <unsigned Lanes = 1, typename Body>
void for_each(const Queue& queue, const char* name, std::size_t count, Body body) {
  const std::size_t blocks = std::min<std::size_t>(ceil_div(count * Lanes, detail::kLoopThreads),
                                                   std::size_t{queue.processors} * 256);
  Kernel<detail::Loop<Body>>(name, detail::loop_kernel<Lanes, Body>)
      .launch(queue, {blocks, detail::kLoopThreads}, {count, body});
}

}  // namespace warpknn::cuda
