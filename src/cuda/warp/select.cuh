// Top-k selection by one warp: bitonic networks keep the smallest keys in a sorted list of any
// width, taking 32 keys at a time. A Key needs `operator<`, `warp_read` and a greatest value,
// `none()`.
#pragma once

#include <cstdint>

#include "cuda/warp/lanes.cuh"

namespace warpknn::cuda {

/// The directions of a sort. They are booleans because a network computes them from lane numbers.
constexpr bool kAscending = true;
constexpr bool kDescending = false;

/// One step of a bitonic network: keeps the smaller or the larger key of two lanes `step` apart.
template <typename Key>
__device__ inline Key warp_exchange(Key key, unsigned step, bool keep_smaller) {
  const Key other = warp_read(key, lane() ^ step);
  return (other < key) == keep_smaller ? other : key;
}

/// Sorts each bitonic run of `Lanes` keys.
template <unsigned Lanes, typename Key>
__device__ inline Key warp_merge(Key key, bool ascending) {
#pragma unroll
  for (unsigned step = Lanes / 2; step > 0; step /= 2) {
    key = warp_exchange(key, step, ((lane() & step) == 0) == ascending);
  }
  return key;
}

/// Sorts the warp's keys, one a lane.
template <unsigned Lanes = kWarp, typename Key>
__device__ inline Key warp_sort(Key key, bool ascending) {
  if constexpr (Lanes > 2) key = warp_sort<Lanes / 2>(key, (lane() & (Lanes / 2)) == 0);
  return warp_merge<Lanes>(key, ascending);
}

/// A sorted list that one warp owns. Entry i is only ever touched by lane i % 32, so the lanes
/// need no barrier between inserts. All lanes call every method.
template <typename Key>
class WarpList {
 public:
  /// `last` is the list's last entry.
  __device__ WarpList(Key* entries, std::uint32_t width, Key last)
      : entries_(entries), width_(width), last_(last) {}

  __device__ static WarpList emptied(Key* entries, std::uint32_t width) {
    for (std::uint32_t i = lane(); i < width; i += kWarp) entries[i] = Key::none();
    return {entries, width, Key::none()};
  }

  __device__ Key last() const { return last_; }

  /// Offers one key a lane, which is `Key::none()` or differs from all others and from the list.
  __device__ void insert(Key key) {
    if (!__any_sync(kAllLanes, key < last_)) return;
    Key ahead = load(0);
    // Descending, so that beside an ascending stretch of the list it forms a bitonic sequence.
    Key carry = warp_sort(key, kDescending);
    for (std::uint32_t first = 0;; first += kWarp) {
      Key held = ahead;
      const bool at_end = first + kWarp >= width_;
      if (!at_end) ahead = load(first + kWarp);
      if (__any_sync(kAllLanes, carry < held)) {
        const bool smaller = carry < held;
        const Key upper = smaller ? held : carry;
        held = warp_merge<kWarp>(smaller ? carry : held, kAscending);
        if (first + lane() < width_) entries_[first + lane()] = held;
        if (!at_end) carry = warp_merge<kWarp>(upper, kDescending);
      }
      if (at_end) {
        last_ = warp_read(held, width_ - 1 - first);
        return;
      }
    }
  }

  /// Offers a sorted list of the same width.
  __device__ void merge(const Key* other) {
    for (std::uint32_t first = 0; first < width_; first += kWarp) {
      const Key key = first + lane() < width_ ? other[first + lane()] : Key::none();
      if (!__any_sync(kAllLanes, key < last_)) return;
      insert(key);
    }
  }

 private:
  __device__ Key load(std::uint32_t first) const {
    return first + lane() < width_ ? entries_[first + lane()] : Key::none();
  }

  Key* entries_;
  std::uint32_t width_;
  Key last_;
};

}  // namespace warpknn::cuda
