#include "cuda/runtime/mailroom.cuh"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>
#include <utility>

#include "cuda/runtime/status.cuh"

namespace warpknn::cuda {
namespace {

std::atomic<std::size_t> launches{0};

void* pin_zeros(std::size_t bytes) {
  void* host = nullptr;
  check(cudaHostAlloc(&host, bytes, cudaHostAllocMapped), "pin host memory");
  return std::memset(host, 0, bytes);
}

}  // namespace

Mailroom& Mailroom::of(int device) {
  static std::mutex mutex;
  static auto& rooms = *new std::map<int, Mailroom>;
  const std::lock_guard<std::mutex> lock(mutex);
  return rooms[device];
}

std::size_t Mailroom::resident_launches() { return launches; }

void Mailroom::dismiss() noexcept {
  const std::lock_guard<std::mutex> lock(mutex_);
  // This fails only on a broken device, which the caller's next wait reports.
  static_cast<void>(stop_resident());
}

cudaError_t Mailroom::stop_resident() {
  if (purpose_.empty()) return cudaSuccess;
  purpose_.clear();
  *stop_ = 1;
  const cudaError_t status = cudaStreamSynchronize(stream_.get());
  *stop_ = 0;
  return status;
}

Mailroom::Desk::Desk(Mailroom& room) : room_(room), lock_(room.mutex_) {
  if (!room.stream_) room.stream_ = make_stream();
  if (room.stop_ == nullptr)
    room.stop_ = static_cast<std::uint32_t*>(pin_zeros(sizeof(std::uint32_t)));
}

Mailroom::Space Mailroom::Desk::reserve(Sizes sizes) {
  Space& space = room_.space_;
  if (sizes.host <= room_.sizes_.host && sizes.device <= room_.sizes_.device) return space;
  dismiss_unless({});
  const Sizes old = std::exchange(room_.sizes_, {});
  sizes = {std::max(sizes.host, old.host), std::max(sizes.device, old.device)};
  check(cudaFreeHost(std::exchange(space.host, nullptr)), "free pinned memory");
  check(cudaFree(std::exchange(space.device, nullptr)), "free memory");
  space.host = static_cast<unsigned char*>(pin_zeros(sizes.host));
  check(cudaMalloc(&space.device, sizes.device), "allocate memory");
  check(cudaMemsetAsync(space.device, 0, sizes.device, stream()), "fill memory");
  room_.sizes_ = sizes;
  return space;
}

void Mailroom::Desk::dismiss_unless(const std::vector<std::uint64_t>& purpose) {
  if (purpose != room_.purpose_) check(room_.stop_resident(), "stop the persistent kernel");
}

void Mailroom::Desk::admit(const std::vector<std::uint64_t>& purpose) {
  room_.purpose_ = purpose;
  ++launches;
}

}  // namespace warpknn::cuda
