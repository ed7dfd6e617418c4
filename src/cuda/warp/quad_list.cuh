// Merges keys into eight sorted lists at once, one for each quad of a warp.
//
// Each lane holds a *run* of eight keys, so most steps of the sorting networks stay within its
// registers and are independent of one another. WarpList, with a key a lane, waits for a shuffle
// at every step, which only a kernel with many resident warps can hide.
#pragma once

#include <cstdint>

#include "cuda/warp/select.cuh"

namespace warpknn::cuda {

/// A lane's share of 32 keys: lane q of a quad has numbers 8 q to 8 q + 7. All lanes of the warp
/// call every method.
struct QuadRun {
  static constexpr unsigned kKeys = 8;

  Candidate keys[kKeys];

  /// Sorts a quad's keys, which form a bitonic sequence.
  template <bool Ascending>
  __device__ __forceinline__ void merge() {
    exchange<Ascending>(2);
    exchange<Ascending>(1);
    merge_own<Ascending>();
  }

  __device__ __forceinline__ void sort_descending() {
    // The shortest network for eight keys has these 19 comparisons.
    constexpr unsigned char kLow[] = {0, 1, 4, 5, 0, 1, 2, 3, 0, 2, 4, 6, 2, 3, 1, 3, 1, 3, 5};
    constexpr unsigned char kHigh[] = {2, 3, 6, 7, 4, 5, 6, 7, 1, 3, 5, 7, 4, 5, 4, 6, 2, 4, 6};
#pragma unroll
    for (unsigned i = 0; i < sizeof kLow; ++i) order<kDescending>(keys[kLow[i]], keys[kHigh[i]]);
    fold(2);
    merge_own<kDescending>();
    fold(4);
    exchange<kDescending>(1);
    merge_own<kDescending>();
  }

  /// Returns true if it swapped them.
  template <bool Ascending>
  __device__ static bool order(Candidate& first, Candidate& second) {
    const bool swaps = Ascending ? second < first : first < second;
    const Candidate old = first;
    first = swaps ? second : first;
    second = swaps ? old : second;
    return swaps;
  }

 private:
  template <bool Ascending>
  __device__ __forceinline__ void merge_own() {
#pragma unroll
    for (unsigned step = kKeys / 2; step > 0; step /= 2) {
#pragma unroll
      for (unsigned i = 0; i < kKeys; ++i) {
        if ((i & step) == 0) order<Ascending>(keys[i], keys[i | step]);
      }
    }
  }

  template <bool Ascending>
  __device__ __forceinline__ void exchange(unsigned step) {
#pragma unroll
    for (Candidate& key : keys) key = warp_exchange(key, step, ((lane() & step) == 0) == Ascending);
  }

  /// Compares the first key of each group of `lanes` with its last, the second with the last but
  /// one, and so on. Two descending halves become two bitonic ones that do not overlap.
  __device__ __forceinline__ void fold(unsigned lanes) {
    const bool keeps_smaller = (lane() & (lanes / 2)) != 0;
    Candidate others[kKeys];
#pragma unroll
    for (unsigned i = 0; i < kKeys; ++i)
      others[i] = warp_read(keys[kKeys - 1 - i], lane() ^ (lanes - 1));
#pragma unroll
    for (unsigned i = 0; i < kKeys; ++i) {
      if ((others[i] < keys[i]) == keeps_smaller) keys[i] = others[i];
    }
  }
};

/// A sorted list that one quad owns. An entry is only ever touched by one lane, so the lanes need
/// no barrier between inserts. All lanes of the warp call every method, with the same width.
class QuadList {
 public:
  /// `entries` is null for a quad that has nothing to insert. If `width` is even, it is aligned to
  /// 16 bytes.
  __device__ QuadList(Candidate* entries, std::uint32_t width) : entries_(entries), width_(width) {}

  /// Offers the keys that `fetch()` gives, each `Candidate::none()` or different from all others
  /// and from the list. Returns the list's last entry.
  template <typename Fetch>
  __device__ __forceinline__ Candidate insert(Fetch fetch) const {
    QuadRun held = load(0);
    QuadRun carry = fetch();
    // Descending, so that beside an ascending stretch of the list it forms a bitonic sequence.
    carry.sort_descending();
    for (std::uint32_t first = 0;; held = load(first += kWarp)) {
      const bool at_end = first + kWarp >= width_;
      bool changed = false;
#pragma unroll
      for (unsigned i = 0; i < kKeys; ++i)
        changed |= QuadRun::order<kAscending>(held.keys[i], carry.keys[i]);
      if (__any_sync(kAllLanes, changed)) {
        held.merge<kAscending>();
        store(first, held);
        if (!at_end) carry.merge<kDescending>();
      }
      if (at_end) return key_of(held, width_ - 1 - first);
    }
  }

 private:
  static constexpr unsigned kKeys = QuadRun::kKeys;

  __device__ static Candidate key_of(const QuadRun& run, unsigned number) {
    Candidate own = run.keys[0];
    // A test for equality would be compiled to an index, which takes the run out of the registers.
#pragma unroll
    for (unsigned i = 1; i < kKeys; ++i)
      own.bits = number % kKeys >= i ? run.keys[i].bits : own.bits;
    return quad_read(own, number / kKeys);
  }

  /// The number of the list's entries from `start` on, or 0 if this quad has no list.
  __device__ unsigned entries_from(std::uint32_t start) const {
    return entries_ != nullptr && start < width_ ? width_ - start : 0;
  }

  // The lanes' runs lie in different memory sectors, so an access costs as much as its number of
  // requests. Keys therefore move two at a time where the width allows.
  __device__ __forceinline__ QuadRun load(std::uint32_t first) const {
    const std::uint32_t start = first + lane() % kQuad * kKeys;
    const unsigned count = entries_from(start);
    QuadRun run;
#pragma unroll
    for (Candidate& key : run.keys) key = Candidate::none();
    if (width_ % 2 == 0) {
#pragma unroll
      for (unsigned i = 0; i < kKeys; i += 2) {
        if (i >= count) continue;
        const auto pair = *reinterpret_cast<const ulonglong2*>(entries_ + start + i);
        run.keys[i].bits = pair.x;
        run.keys[i + 1].bits = pair.y;
      }
    } else {
#pragma unroll
      for (unsigned i = 0; i < kKeys; ++i) {
        if (i < count) run.keys[i] = entries_[start + i];
      }
    }
    return run;
  }

  __device__ __forceinline__ void store(std::uint32_t first, const QuadRun& run) const {
    const std::uint32_t start = first + lane() % kQuad * kKeys;
    const unsigned count = entries_from(start);
    if (width_ % 2 == 0) {
#pragma unroll
      for (unsigned i = 0; i < kKeys; i += 2) {
        if (i >= count) continue;
        *reinterpret_cast<ulonglong2*>(entries_ + start + i) = {run.keys[i].bits,
                                                                run.keys[i + 1].bits};
      }
    } else {
#pragma unroll
      for (unsigned i = 0; i < kKeys; ++i) {
        if (i < count) entries_[start + i] = run.keys[i];
      }
    }
  }

  Candidate* entries_;
  std::uint32_t width_;
};

}  // namespace warpknn::cuda
