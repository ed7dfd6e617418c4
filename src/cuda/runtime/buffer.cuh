// Device arrays that own their memory. They are allocated through a Context, so they count against
// the user's memory limit, and making one throws MemoryError if there is no room.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "cuda/runtime/context.cuh"
#include "cuda/runtime/status.cuh"

namespace warpknn::cuda {

/// Allocated, written and freed in the order of its context's stream, so it may go out of scope
/// while kernels on that stream still use it. The context must outlive it.
template <typename T>
class Buffer {
 public:
  Buffer() = default;

  /// Uninitialised.
  Buffer(Context& context, std::size_t size)
      : context_(&context),
        size_(size),
        data_(size == 0 ? nullptr : static_cast<T*>(context.allocate(bytes()))) {}

  /// A copy of `count` host values, which may change as soon as this returns.
  Buffer(Context& context, const T* host, std::size_t count) : Buffer(context, count) {
    if (count == 0) return;
    check(cudaMemcpyAsync(data_, host, bytes(), cudaMemcpyHostToDevice, stream()),
          "copy to the device");
  }

  Buffer(Context& context, const std::vector<T>& host)
      : Buffer(context, host.data(), host.size()) {}

  Buffer(Buffer&& other) noexcept { swap(other); }

  Buffer& operator=(Buffer other) noexcept {
    swap(other);
    return *this;
  }

  ~Buffer() {
    if (data_ != nullptr) context_->release(data_, bytes());
  }

  T* data() const { return data_; }
  std::size_t size() const { return size_; }

  void fill_bytes(unsigned char byte) {
    if (size_ > 0) check(cudaMemsetAsync(data_, byte, bytes(), stream()), "fill memory");
  }

  /// The first `count` values, once the stream has caught up. For small arrays: see transfer.cuh.
  std::vector<T> to_host(std::size_t count) const {
    std::vector<T> host(count);
    if (count == 0) return host;
    check(cudaMemcpyAsync(host.data(), data_, count * sizeof(T), cudaMemcpyDeviceToHost, stream()),
          "copy from the device");
    context_->wait();
    return host;
  }

  std::vector<T> to_host() const { return to_host(size_); }

 private:
  std::size_t bytes() const { return size_ * sizeof(T); }
  cudaStream_t stream() const { return context_->queue().stream; }

  void swap(Buffer& other) noexcept {
    std::swap(context_, other.context_);
    std::swap(size_, other.size_);
    std::swap(data_, other.data_);
  }

  Context* context_ = nullptr;
  std::size_t size_ = 0;
  T* data_ = nullptr;
};

template <typename T>
void copy_on_device(const Queue& queue, T* to, const T* from, std::size_t count) {
  check(cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyDeviceToDevice, queue.stream),
        "copy on the device");
}

template <typename T>
Buffer<T> zeros(Context& context, std::size_t size) {
  Buffer<T> buffer(context, size);
  buffer.fill_bytes(0);
  return buffer;
}

/// Runs an algorithm of CUB's as `call(scratch, bytes)`: once to learn the size of its scratch
/// memory, and once to work. `action` is as for check().
template <typename Call>
void with_scratch(Context& context, const char* action, Call call) {
  std::size_t bytes = 0;
  check(call(nullptr, bytes), action);
  const Buffer<unsigned char> scratch(context, bytes);
  check(call(scratch.data(), bytes), action);
}

}  // namespace warpknn::cuda
