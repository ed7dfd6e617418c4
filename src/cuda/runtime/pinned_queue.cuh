// The low-latency way to send a few queries to a device. A pinned queue has a CUDA stream, and
// pinned host memory that kernels read and write in place, so a search needs no allocation and no
// copy call. A thread takes a Lease, and has the queue to itself until that ends.
//
// One kernel on each device, the *persistent kernel*, may stay running between calls and poll its
// queue. A loop of single queries then needs no launches either.
#pragma once

#include <cuda_runtime.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include "cuda/runtime/context.cuh"

namespace warpknn::cuda {

/// Each device has one queue for its persistent kernel and several for ordinary launches, so that
/// threads search side by side. None is ever destroyed: at exit the driver may be gone.
class PinnedQueue {
 public:
  enum class Kind { ordinary, persistent };

  /// How often this process has launched a persistent kernel.
  static std::size_t persistent_launches();

  /// Stops any persistent kernel on the device, and waits for it to end. Otherwise the driver would
  /// wait for the kernel's idle timeout before it loaded a module or released memory. The caller
  /// must not hold a Lease.
  static void stop_persistent(int device) noexcept;

  /// Host memory that the device can address, and device memory, each of at least some size.
  struct Space {
    unsigned char* host = nullptr;
    unsigned char* device = nullptr;
  };
  struct Sizes {
    std::size_t host = 0;
    std::size_t device = 0;
  };

  /// One thread's exclusive use of a queue. The device must be current.
  class Lease {
   public:
    /// Waits for a queue of that kind. Asking for an ordinary one first stops the persistent
    /// kernel.
    Lease(int device, Kind kind);

    cudaStream_t stream() const { return queue_.stream_.get(); }

    /// The space keeps its address and contents unless it has to grow. New space is zeroed.
    Space reserve(Sizes sizes);

    /// A persistent kernel polls this pinned word, and ends when it is not 0.
    const volatile std::uint32_t* stop_flag() const { return queue_.stop_; }

    /// Stops the persistent kernel unless it was launched for the same `launch_key`: the values,
    /// chosen by the caller, that must be equal for a kernel to be reused. An empty key
    /// matches none.
    void stop_unless(const std::vector<std::uint64_t>& launch_key);

    /// Whether a persistent kernel has been launched and not stopped. It may have timed out since.
    bool has_kernel() const { return !queue_.launch_key_.empty(); }

    /// Records a persistent kernel that has just been launched on the stream.
    void record_launch(const std::vector<std::uint64_t>& launch_key);

   private:
    PinnedQueue& queue_;
    std::lock_guard<std::mutex> lock_;
  };

 private:
  /// Chooses a queue as the Lease's constructor describes, and returns it locked.
  static PinnedQueue& acquire(int device, Kind kind);

  cudaError_t stop_kernel();

  std::mutex mutex_;
  /// Lets `stop_persistent` skip the lock.
  std::atomic<bool> has_kernel_{false};
  Stream stream_;
  Pinned host_memory_;  ///< owns space_.host
  Pinned stop_memory_;  ///< owns stop_
  volatile std::uint32_t* stop_ = nullptr;
  Space space_;
  Sizes sizes_;
  std::vector<std::uint64_t> launch_key_;
};

}  // namespace warpknn::cuda
