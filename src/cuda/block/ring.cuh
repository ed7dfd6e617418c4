// A producer-consumer ring, which hands slots of shared memory from some warps of a block to others
// with no block-wide barrier. It holds only the barriers, and the caller owns the slots' memory.
// Needs compute capability 9.0.
#pragma once

#include <cstdint>

#include "cuda/warp/lanes.cuh"

namespace warpknn::cuda {

/// One lane arrives for its warp, after a barrier of the warp. compute-sanitizer's racecheck does
/// not follow that chain, so a build that it is to watch has every lane arrive, which is slower.
#ifdef WARPKNN_RACECHECK
constexpr unsigned kArrivingLanes = kWarp;
#else
constexpr unsigned kArrivingLanes = 1;
#endif

/// A PTX mbarrier: a barrier in shared memory that opens once enough warps have arrived and their
/// copies are done. It then resets, and its openings alternate between parity 0 and parity 1.
class Mbarrier {
 public:
  /// One thread calls this, before a `__syncthreads()`.
  __device__ void init(unsigned warps) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address()),
                 "r"(warps * kArrivingLanes)
                 : "memory");
  }

  __device__ std::uint32_t address() const { return shared_address(&state_); }

  /// All lanes call this.
  __device__ void arrive() {
    __syncwarp();
    if (lane() < kArrivingLanes)
      asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address()) : "memory");
  }

  /// Before arriving: holds the barrier shut until this thread's `copy_async` calls have finished.
  __device__ void await_copies() {
    asm volatile("cp.async.mbarrier.arrive.shared::cta.b64 [%0];" ::"r"(address()) : "memory");
  }

  /// Before arriving: holds it shut until TMA has reported `bytes` more.
  __device__ void await_bytes(std::uint32_t bytes) {
    asm volatile("mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [%0], %1;" ::"r"(address()),
                 "r"(bytes)
                 : "memory");
  }

  /// Waits for the opening of that parity. A new barrier counts as having opened with parity 1.
  __device__ void wait(std::uint32_t parity) const {
    std::uint32_t open = 0;
    do {
      asm volatile(
          "{ .reg .pred open; mbarrier.try_wait.parity.shared::cta.b64 open, [%1], %2;"
          " selp.u32 %0, 1, 0, open; }"
          : "=r"(open)
          : "r"(address()), "r"(parity)
          : "memory");
    } while (open == 0);
  }

 private:
  std::uint64_t state_;
};

/// Slots that writers fill in turn, and that every reader then sees once.
template <unsigned Slots>
class Ring {
 public:
  /// A warp's place in the ring.
  struct Turn {
    unsigned slot = 0;
    unsigned phase = 0;

    __device__ void advance() {
      if (++slot < Slots) return;
      slot = 0;
      phase ^= 1;
    }
  };

  struct Warps {
    unsigned writers;
    unsigned readers;
  };

  /// One thread calls this, before a `__syncthreads()`.
  __device__ void init(Warps warps) {
    for (unsigned slot = 0; slot < Slots; ++slot) {
      full_[slot].init(warps.writers);
      empty_[slot].init(warps.readers);
    }
  }

  /// Waits until the slot is free. The writer then arrives at the barrier that this returns.
  __device__ Mbarrier& begin_write(Turn turn) {
    empty_[turn.slot].wait(turn.phase ^ 1);
    return full_[turn.slot];
  }

  __device__ void begin_read(Turn turn) const { full_[turn.slot].wait(turn.phase); }
  __device__ void end_read(Turn turn) { empty_[turn.slot].arrive(); }

 private:
  Mbarrier full_[Slots];
  Mbarrier empty_[Slots];
};

}  // namespace warpknn::cuda
