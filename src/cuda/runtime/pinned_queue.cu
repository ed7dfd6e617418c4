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
constexpr std::size_t kOrdinaryRooms = 8;

struct Rooms {
  PinnedQueue resident;
  std::array<PinnedQueue, kOrdinaryRooms> ordinary;
  std::atomic<std::size_t> waits{0};
};

Rooms& rooms_of(int device) {
  static Rooms* const rooms = new Rooms[inventory().devices.size()];
  return rooms[device];
}

Pinned pin_zeros(std::size_t bytes) {
  Pinned host = pin(bytes);
  std::memset(host.get(), 0, bytes);
  return host;
}

}  // namespace

PinnedQueue& PinnedQueue::enter(int device, bool resident) {
  Rooms& rooms = rooms_of(device);
  if (!resident) {
    dismiss(device);
    for (PinnedQueue& room : rooms.ordinary) {
      if (room.mutex_.try_lock()) return room;
    }
  }
  PinnedQueue& room = resident ? rooms.resident : rooms.ordinary[rooms.waits++ % kOrdinaryRooms];
  room.mutex_.lock();
  return room;
}

std::size_t PinnedQueue::resident_launches() { return launches; }

void PinnedQueue::dismiss(int device) noexcept {
  PinnedQueue& room = rooms_of(device).resident;
  if (!room.occupied_) return;
  const std::lock_guard<std::mutex> lock(room.mutex_);
  // This fails only on a broken device, which the caller's next wait reports.
  static_cast<void>(room.stop_resident());
}

cudaError_t PinnedQueue::stop_resident() {
  if (purpose_.empty()) return cudaSuccess;
  purpose_.clear();
  *stop_ = 1;
  const cudaError_t status = cudaStreamSynchronize(stream_.get());
  *stop_ = 0;
  occupied_ = false;
  return status;
}

PinnedQueue::Lease::Lease(int device, bool resident)
    : room_(enter(device, resident)), lock_(room_.mutex_, std::adopt_lock) {
  if (!room_.stream_) room_.stream_ = make_stream();
  if (resident && room_.stop_ == nullptr) {
    room_.stop_memory_ = pin_zeros(sizeof(std::uint32_t));
    room_.stop_ = static_cast<std::uint32_t*>(room_.stop_memory_.get());
  }
}

PinnedQueue::Space PinnedQueue::Lease::reserve(Sizes sizes) {
  Space& space = room_.space_;
  if (sizes.host <= room_.sizes_.host && sizes.device <= room_.sizes_.device) return space;
  dismiss_unless({});
  const Sizes old = std::exchange(room_.sizes_, {});
  sizes = {std::max(sizes.host, old.host), std::max(sizes.device, old.device)};
  space.host = nullptr;
  room_.host_memory_.reset();
  check(cudaFree(std::exchange(space.device, nullptr)), "free memory");
  room_.host_memory_ = pin_zeros(sizes.host);
  space.host = static_cast<unsigned char*>(room_.host_memory_.get());
  check(cudaMalloc(&space.device, size_to_ask(sizes.device)), "allocate memory");
  check(cudaMemsetAsync(space.device, 0, sizes.device, stream()), "fill memory");
  room_.sizes_ = sizes;
  return space;
}

void PinnedQueue::Lease::dismiss_unless(const std::vector<std::uint64_t>& purpose) {
  if (purpose != room_.purpose_) check(room_.stop_resident(), "stop the persistent kernel");
}

void PinnedQueue::Lease::admit(const std::vector<std::uint64_t>& purpose) {
  room_.purpose_ = purpose;
  room_.occupied_ = true;
  ++launches;
}

}  // namespace warpknn::cuda
