#include "cuda/runtime/pinned_queue.cuh"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <utility>

#include "cuda/runtime/status.cuh"

namespace warpknn::cuda {
namespace {

std::atomic<std::size_t> launches{0};

/// Each busy queue keeps a host thread spinning, so more would crowd the cores.
constexpr std::size_t kOrdinaryQueues = 8;

struct DeviceQueues {
  PinnedQueue persistent;
  std::array<PinnedQueue, kOrdinaryQueues> ordinary;
  std::atomic<std::size_t> waits{0};
};

DeviceQueues& queues_of(int device) {
  static DeviceQueues* const queues = new DeviceQueues[inventory().devices.size()];
  return queues[device];
}

Pinned pin_zeros(std::size_t bytes) {
  Pinned host = pin(bytes);
  std::memset(host.get(), 0, bytes);
  return host;
}

}  // namespace

PinnedQueue& PinnedQueue::acquire(int device, Kind kind) {
  DeviceQueues& queues = queues_of(device);
  if (kind == Kind::ordinary) {
    stop_persistent(device);
    for (PinnedQueue& queue : queues.ordinary) {
      if (queue.mutex_.try_lock()) return queue;
    }
  }
  PinnedQueue& queue = kind == Kind::persistent ? queues.persistent
                                                : queues.ordinary[queues.waits++ % kOrdinaryQueues];
  queue.mutex_.lock();
  return queue;
}

std::size_t PinnedQueue::persistent_launches() { return launches; }

void PinnedQueue::stop_persistent(int device) noexcept {
  PinnedQueue& queue = queues_of(device).persistent;
  if (!queue.has_kernel_) return;
  const std::lock_guard<std::mutex> lock(queue.mutex_);
  // This fails only on a broken device, which the caller's next wait reports.
  static_cast<void>(queue.stop_kernel());
}

cudaError_t PinnedQueue::stop_kernel() {
  if (launch_key_.empty()) return cudaSuccess;
  launch_key_.clear();
  *stop_ = 1;
  const cudaError_t status = cudaStreamSynchronize(stream_.get());
  *stop_ = 0;
  has_kernel_ = false;
  return status;
}

PinnedQueue::Lease::Lease(int device, Kind kind)
    : queue_(acquire(device, kind)), lock_(queue_.mutex_, std::adopt_lock) {
  if (!queue_.stream_) queue_.stream_ = make_stream();
  if (kind == Kind::persistent && queue_.stop_ == nullptr) {
    queue_.stop_memory_ = pin_zeros(sizeof(std::uint32_t));
    queue_.stop_ = static_cast<std::uint32_t*>(queue_.stop_memory_.get());
  }
}

PinnedQueue::Space PinnedQueue::Lease::reserve(Sizes sizes) {
  Space& space = queue_.space_;
  if (sizes.host <= queue_.sizes_.host && sizes.device <= queue_.sizes_.device) return space;
  stop_unless({});
  const Sizes old = std::exchange(queue_.sizes_, {});
  sizes = {std::max(sizes.host, old.host), std::max(sizes.device, old.device)};
  space.host = nullptr;
  queue_.host_memory_.reset();
  check(cudaFree(std::exchange(space.device, nullptr)), "free memory");
  queue_.host_memory_ = pin_zeros(sizes.host);
  space.host = static_cast<unsigned char*>(queue_.host_memory_.get());
  check(cudaMalloc(&space.device, size_to_ask(sizes.device)), "allocate memory");
  check(cudaMemsetAsync(space.device, 0, sizes.device, stream()), "fill memory");
  queue_.sizes_ = sizes;
  return space;
}

void PinnedQueue::Lease::stop_unless(const std::vector<std::uint64_t>& launch_key) {
  if (launch_key != queue_.launch_key_) check(queue_.stop_kernel(), "stop the persistent kernel");
}

void PinnedQueue::Lease::record_launch(const std::vector<std::uint64_t>& launch_key) {
  queue_.launch_key_ = launch_key;
  queue_.has_kernel_ = true;
  ++launches;
}

}  // namespace warpknn::cuda
