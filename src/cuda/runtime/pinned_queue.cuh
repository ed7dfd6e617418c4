// The low-latency route to a device: pinned memory that kernels read and write in place, and the
// one kernel that may stay resident to poll it.
#pragma once

#include <cuda_runtime.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include "cuda/runtime/context.cuh"

namespace warpknn::cuda {

/// Each device has one room for its resident kernel and several for ordinary launches, so that
/// threads search side by side. None is ever destroyed: at exit the driver may be gone.
class PinnedQueue {
 public:
  static std::size_t resident_launches();

  /// Makes any resident kernel leave, and waits for that. Otherwise the driver would wait for its
  /// idle time to pass before it loaded a module or released memory. Not while holding a Lease.
  static void dismiss(int device) noexcept;

  /// Host memory that the device can address, and device memory, each of at least some size.
  struct Space {
    unsigned char* host = nullptr;
    unsigned char* device = nullptr;
  };
  struct Sizes {
    std::size_t host = 0;
    std::size_t device = 0;
  };

  /// One thread's turn in a room. The device must be current.
  class Lease {
   public:
    /// Waits for the resident's room, or dismisses the resident and waits for an ordinary one.
    Lease(int device, bool resident);

    cudaStream_t stream() const { return room_.stream_.get(); }

    /// The space keeps its address and contents unless it has to grow. New space is zeroed.
    Space reserve(Sizes sizes);

    /// A resident kernel polls this pinned word, and leaves when it is not 0.
    const volatile std::uint32_t* stop_flag() const { return room_.stop_; }

    /// Dismisses the resident kernel unless it was launched for the same `purpose`. An empty
    /// purpose matches none.
    void dismiss_unless(const std::vector<std::uint64_t>& purpose);

    /// Whether a kernel has been launched and not dismissed. It may have left by itself since.
    bool has_resident() const { return !room_.purpose_.empty(); }

    /// Records a resident kernel that has just been launched on the stream.
    void admit(const std::vector<std::uint64_t>& purpose);

   private:
    PinnedQueue& room_;
    std::lock_guard<std::mutex> lock_;
  };

 private:
  /// The room, locked.
  static PinnedQueue& enter(int device, bool resident);

  cudaError_t stop_resident();

  std::mutex mutex_;
  /// Lets `dismiss` skip the lock.
  std::atomic<bool> occupied_{false};
  Stream stream_;
  Pinned host_memory_;  ///< owns space_.host
  Pinned stop_memory_;  ///< owns stop_
  volatile std::uint32_t* stop_ = nullptr;
  Space space_;
  Sizes sizes_;
  std::vector<std::uint64_t> purpose_;
};

}  // namespace warpknn::cuda
