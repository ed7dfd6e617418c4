// A group of blocks that work on one query. Each scores its own share of the rows, and they pool
// their results at a barrier, so that all hold the same candidates as a single block would.
#pragma once

#include <cstdint>

#include "cuda/tuning.cuh"
#include "cuda/warp/lanes.cuh"

namespace warpknn::cuda {

/// The most rows that a beam search scores between merges.
constexpr unsigned kBeamChunk = 512;

/// What one block has found, for the others to read. It has two sets that take turns, so that one
/// barrier for each exchange is enough.
struct ExchangeBuffer {
  std::uint32_t counts[2];
  Candidate keys[2][kBeamChunk];
};

/// A group's device memory. Zeroed once, and then left to the groups that use it in turn.
struct GroupState {
  std::uint32_t arrivals;
  /// A word that the first block may set for the others to read after a barrier.
  std::uint32_t broadcast;
  ExchangeBuffer exchanges[tuning::kBeamGroupBlocks];
};

/// Either one block, or `tuning::kBeamGroupBlocks` consecutive blocks. If those form a thread block
/// cluster, they exchange results through shared memory. Otherwise they are part of a cooperative
/// launch and use device memory, which takes several times as long. All their threads call every
/// method.
class BlockGroup {
 public:
  static constexpr unsigned kBlocks = tuning::kBeamGroupBlocks;

  /// A block by itself.
  BlockGroup() = default;

  /// `exchange` is in shared memory if the group is a cluster, and otherwise null. A block of a
  /// cluster must `sync()` before it ends.
  __device__ BlockGroup(GroupState& state, ExchangeBuffer* exchange)
      : state_(&state), exchange_(exchange) {}

  __device__ bool is_alone() const { return state_ == nullptr; }
  __device__ unsigned rank() const { return is_alone() ? 0 : blockIdx.x % kBlocks; }

  /// Whether this block visits and scores the row. Exactly one block does, so none race for it.
  __device__ bool owns(Row row) const { return is_alone() || row % kBlocks == rank(); }

  __device__ void sync() const {
#if __CUDA_ARCH__ >= 900
    if (exchange_ != nullptr) {
      __cluster_barrier_arrive();
      return __cluster_barrier_wait();
    }
#endif
    __syncthreads();
    if (is_alone()) return;
    if (threadIdx.x == 0) {
      __threadfence();
      const std::uint32_t round = atomicAdd(&state_->arrivals, 1) / kBlocks;
      while (*static_cast<volatile std::uint32_t*>(&state_->arrivals) / kBlocks == round) {
      }
      __threadfence();
    }
    __syncthreads();
  }

  /// Replaces this block's `count` keys, in shared memory, by those of the whole group, of which
  /// there are at most kBeamChunk. Each block gives only its lowest `most`. Returns their number.
  __device__ unsigned all_gather(Candidate* keys, unsigned count, unsigned most) {
    if (is_alone()) return count;
    turn_ ^= 1;
    ExchangeBuffer& own = exchange_ != nullptr ? *exchange_ : state_->exchanges[rank()];
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x) {
      unsigned place = i;
      if (count > most) {
        place = 0;
#pragma unroll 8
        for (unsigned j = 0; j < count; ++j) place += keys[j] < keys[i] ? 1 : 0;
      }
      if (place < most) own.keys[turn_][place] = keys[i];
    }
    if (threadIdx.x == 0) own.counts[turn_] = min(count, most);
    sync();

    // Warp w fetches block w's keys.
    const unsigned block = threadIdx.x / kWarp;
    const unsigned counts = lane() < kBlocks ? exchange_of(lane()).counts[turn_] : 0;
    const unsigned first = warp_sum(lane() < block ? counts : 0);
    for (unsigned i = lane(), end = warp_read(counts, block); i < end; i += kWarp) {
      keys[first + i].bits = exchange_of(block).keys[turn_][i].bits;
    }
    __syncthreads();
    return warp_sum(counts);
  }

 private:
  /// Volatile, to read past the cache that other blocks' writes do not reach.
  __device__ const volatile ExchangeBuffer& exchange_of(unsigned block) const {
#if __CUDA_ARCH__ >= 900
    if (exchange_ != nullptr)
      return *static_cast<ExchangeBuffer*>(__cluster_map_shared_rank(exchange_, block));
#endif
    return state_->exchanges[block];
  }

  GroupState* state_ = nullptr;
  ExchangeBuffer* exchange_ = nullptr;
  unsigned turn_ = 0;
};

}  // namespace warpknn::cuda
