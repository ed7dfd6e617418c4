// A few blocks that work on one query, and share what each has found.
#pragma once

#include <cstdint>

#include "cuda/tuning.cuh"
#include "cuda/warp/lanes.cuh"

namespace warpknn::cuda {

/// The most rows that a walk scores between merges.
constexpr unsigned kWalkChunk = 512;

/// A group's device memory. Zeroed once, and then left to the groups that use it in turn.
struct GroupSpace {
  std::uint32_t arrivals;
  /// A word that the first block may set for the others to read after a barrier.
  std::uint32_t notice;
  /// In two sets that take turns, so that one barrier for each exchange is enough.
  std::uint32_t counts[2][tuning::kWalkGroupBlocks];
  Candidate keys[2][tuning::kWalkGroupBlocks][kWalkChunk];
};

/// One block, or `tuning::kWalkGroupBlocks` consecutive blocks of a cooperative launch. All their
/// threads call every method.
class BlockGroup {
 public:
  static constexpr unsigned kBlocks = tuning::kWalkGroupBlocks;

  /// A block by itself if `space` is null.
  __device__ explicit BlockGroup(GroupSpace* space) : space_(space) {}

  __device__ bool is_alone() const { return space_ == nullptr; }
  __device__ unsigned rank() const { return is_alone() ? 0 : blockIdx.x % kBlocks; }

  /// Each row is one block's to visit and score, so no two blocks race for it.
  __device__ bool owns(Row row) const { return is_alone() || row % kBlocks == rank(); }

  __device__ void sync() const {
    __syncthreads();
    if (is_alone()) return;
    if (threadIdx.x == 0) {
      __threadfence();
      const std::uint32_t round = atomicAdd(&space_->arrivals, 1) / kBlocks;
      while (*static_cast<volatile std::uint32_t*>(&space_->arrivals) / kBlocks == round) {
      }
      __threadfence();
    }
    __syncthreads();
  }

  /// Replaces this block's `count` keys, in shared memory, by those of the whole group, of which
  /// there are at most kWalkChunk. Returns their number.
  __device__ unsigned pool(Candidate* keys, unsigned count) {
    if (is_alone()) return count;
    turn_ ^= 1;
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x)
      space_->keys[turn_][rank()][i] = keys[i];
    if (threadIdx.x == 0) space_->counts[turn_][rank()] = count;
    sync();

    // Warp w fetches block w's keys, past the cache that other blocks' writes do not reach.
    const unsigned block = threadIdx.x / kWarp;
    const unsigned counts = lane() < kBlocks ? __ldcg(&space_->counts[turn_][lane()]) : 0;
    const unsigned first = warp_sum(lane() < block ? counts : 0);
    for (unsigned i = lane(), end = warp_read(counts, block); i < end; i += kWarp) {
      keys[first + i].bits = __ldcg(&space_->keys[turn_][block][i].bits);
    }
    __syncthreads();
    return warp_sum(counts);
  }

 private:
  GroupSpace* space_;
  unsigned turn_ = 0;
};

}  // namespace warpknn::cuda
