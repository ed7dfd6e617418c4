// The state of one beam search on the GPU: its queue of the best rows so far, and a table of the
// rows that it has scored. Its contents do not depend on the order in which threads run.
#pragma once

#include <cstdint>

#include "core/backend/device_index.h"
#include "cuda/block/group.cuh"
#include "cuda/block/table.cuh"
#include "cuda/warp/distance.cuh"

namespace warpknn::cuda {

/// The `itopk` lowest candidates so far, sorted, in shared memory. Every block of a group holds the
/// same list. All their threads call every method, and find the list ready when one returns.
///
/// The table of visited rows only saves work. When it fills, it forgets all but the list: any other
/// row that it held has lost to the list's tail, and would lose again.
class BlockCandidateQueue {
 public:
  struct Storage {
    Row pending[kBeamChunk];
    alignas(16) Candidate survivors[kBeamChunk];
    Row parents[kMaxBeamWidth];
    unsigned pending_count;
    unsigned survivor_count;
    unsigned parent_count;
  };

  /// The slots that the table needs at the least.
  static constexpr std::size_t least_slots(std::size_t itopk) {
    return (itopk + kBeamChunk) * 4 / 3 + 4;
  }

  /// `lists` has room for two lists.
  __device__ BlockCandidateQueue(Storage& storage, Lists<Candidate> lists, TableView visited,
                                 BlockGroup& group)
      : storage_(storage),
        list_(lists[0]),
        spare_(lists[1]),
        itopk_(lists.width),
        visited_(visited),
        group_(group) {
    for (unsigned i = threadIdx.x; i < itopk_; i += blockDim.x) list_[i] = Candidate::none();
    visited_.clear();
    if (threadIdx.x == 0) storage_.pending_count = 0;
    __syncthreads();
  }

  __device__ Candidate* list() const { return list_; }
  /// The second list, which the caller may use once the search is over.
  __device__ Candidate* spare() const { return spare_; }
  __device__ Row parent(unsigned i) const { return storage_.parents[i]; }

  /// Offers `row_at(i)` for each i below `count`, unless that is `TableView::kAbsent`.
  ///
  /// For each row not yet visited, one thread calls `rows.prefetch_row(row)`. A team
  /// (cuda/warp/distance.cuh) then calls `rows.score(row, tail)` together, where `tail` is the
  /// list's last entry. For a row that loses to `tail`, any score above the tail's will do.
  template <typename RowAt, typename Rows>
  __device__ __forceinline__ void offer(unsigned count, RowAt row_at, const Rows& rows) {
    for (unsigned first = 0; first < count; first += kBeamChunk) {
      const unsigned end = min(first + kBeamChunk, count);
      if (4 * (remembered_ + end - first) > 3 * visited_.slots()) forget();
      if (threadIdx.x == 0) storage_.survivor_count = 0;
      for (unsigned i = first + threadIdx.x; i < end; i += blockDim.x) {
        const Row row = row_at(i);
        if (row == TableView::kAbsent || !group_.owns(row) || !visited_.insert(row).is_first)
          continue;
        storage_.pending[atomicAdd(&storage_.pending_count, 1)] = row;
        rows.prefetch_row(row);
      }
      __syncthreads();
      score_pending(rows);
      __syncthreads();
      if (threadIdx.x == 0) storage_.pending_count = 0;
      merge(group_.all_gather(storage_.survivors, storage_.survivor_count, itopk_));
      __syncthreads();
    }
  }

  /// Makes the best `width` unexpanded rows the parents, marks them as expanded, and returns how
  /// many there were.
  __device__ unsigned choose_parents(unsigned width) {
    if (threadIdx.x < kWarp) {
      unsigned taken = 0;
      for (unsigned first = 0; first < itopk_ && taken < width; first += kWarp) {
        const unsigned i = first + lane();
        const bool fresh = i < itopk_ && list_[i].is_new();
        const Tally tally = warp_tally(fresh);
        if (fresh && taken + tally.before < width) {
          storage_.parents[taken + tally.before] = list_[i].position();
          list_[i] = list_[i].joined();
        }
        taken += tally.total;
      }
      if (lane() == 0) storage_.parent_count = min(taken, width);
    }
    __syncthreads();
    return storage_.parent_count;
  }

 private:
  __device__ void forget() {
    visited_.clear();
    __syncthreads();
    for (unsigned i = threadIdx.x; i < itopk_; i += blockDim.x) {
      if (list_[i].exists()) visited_.insert(list_[i].position());
    }
    remembered_ = itopk_;
    __syncthreads();
  }

  template <typename Rows>
  __device__ __forceinline__ void score_pending(const Rows& rows) {
    const unsigned count = storage_.pending_count;
    const Candidate tail = list_[itopk_ - 1];
    remembered_ += count;
    for (unsigned i = threadIdx.x / kTeam; i < count; i += blockDim.x / kTeam) {
      const Row row = storage_.pending[i];
      const Candidate key = Candidate::make(rows.score(row, tail), row);
      if (lane() % kTeam != 0 || !(key < tail)) continue;
      storage_.survivors[atomicAdd(&storage_.survivor_count, 1)] = key;
      rows.prefetch_edges(row);
    }
  }

  /// Merges the `count` survivors (the rows that beat the tail) into the list. They are few, so
  /// each key finds its rank by counting those below it, without a sort.
  __device__ void merge(unsigned count) {
    if (count == 0) return;
    for (unsigned i = threadIdx.x; i < itopk_ + count; i += blockDim.x) {
      const Candidate key = i < itopk_ ? list_[i] : storage_.survivors[i - itopk_];
      unsigned rank = i < itopk_ ? i : entries_below(key);
      rank += survivors_below(key, count);
      if (rank < itopk_) spare_[rank] = key;
    }
    Candidate* merged = spare_;
    spare_ = list_;
    list_ = merged;
  }

  /// Reads two keys with each load, and four loads at a time, since the time goes into waiting.
  __device__ unsigned survivors_below(Candidate key, unsigned count) const {
    const auto* pairs = reinterpret_cast<const ulonglong2*>(storage_.survivors);
    unsigned below[2] = {};
#pragma unroll 4
    for (unsigned j = 0; j < count / 2; ++j) {
      below[0] += pairs[j].x < key.bits ? 1 : 0;
      below[1] += pairs[j].y < key.bits ? 1 : 0;
    }
    return below[0] + below[1] + (count % 2 != 0 && storage_.survivors[count - 1] < key ? 1 : 0);
  }

  /// Written out, because `partition_point` compiles to more instructions here.
  __device__ unsigned entries_below(Candidate key) const {
    unsigned low = 0;
    for (unsigned high = itopk_; low < high;) {
      const unsigned middle = (low + high) / 2;
      if (list_[middle] < key) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  Storage& storage_;
  Candidate* list_;
  Candidate* spare_;
  unsigned itopk_;
  TableView visited_;
  BlockGroup& group_;
  unsigned remembered_ = 0;
};

}  // namespace warpknn::cuda
