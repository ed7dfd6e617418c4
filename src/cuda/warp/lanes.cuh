// Shuffles, votes and reductions among the lanes of a warp, or of an aligned group of its lanes. A
// *quad* is such a group of four. Nothing here uses shared memory.
#pragma once

#include <cstdint>

#include "core/base/neighbours.h"

namespace warpknn::cuda {

constexpr unsigned kWarp = 32;
constexpr unsigned kQuad = 4;
constexpr unsigned kAllLanes = 0xFFFFFFFFU;

/// Needs blockDim.x to be a multiple of 32.
__device__ inline unsigned lane() { return threadIdx.x % kWarp; }

/// The form of a pointer to shared memory that PTX takes.
__device__ inline std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

/// The mask of the aligned group of `Lanes` lanes that this lane is in.
template <unsigned Lanes>
__device__ inline unsigned group_mask() {
  return (kAllLanes >> (kWarp - Lanes)) << (lane() / Lanes * Lanes);
}

/// Combines a value over each group of `Lanes` lanes, in a fixed order. Every lane gets the result.
template <unsigned Lanes = kWarp, typename T, typename Op>
__device__ inline T warp_reduce(T value, Op op) {
#pragma unroll
  for (unsigned step = Lanes / 2; step > 0; step /= 2) {
    value = op(value, __shfl_xor_sync(group_mask<Lanes>(), value, step));
  }
  return value;
}

template <unsigned Lanes = kWarp, typename T>
__device__ inline T warp_sum(T value) {
  return warp_reduce<Lanes>(value, [](T a, T b) { return a + b; });
}

template <unsigned Lanes = kWarp, typename Bits>
__device__ inline Bits warp_union(Bits bits) {
  return warp_reduce<Lanes>(bits, [](Bits a, Bits b) { return a | b; });
}

/// The value that lane `from` holds. All lanes take part.
template <typename T>
__device__ inline T warp_read(T value, unsigned from) {
  return __shfl_sync(kAllLanes, value, from);
}

__device__ inline Candidate warp_read(Candidate key, unsigned from) {
  return {warp_read(key.bits, from)};
}

__device__ inline Neighbour warp_read(Neighbour key, unsigned from) {
  return {warp_read(key.distance, from), warp_read(key.row, from)};
}

/// The value that lane `from` of this group of four holds. All lanes take part.
template <typename T>
__device__ inline T quad_read(T value, unsigned from) {
  return warp_read(value, lane() / kQuad * kQuad + from);
}

/// How many lanes vote yes, in all and below this one.
struct Tally {
  unsigned total;
  unsigned before;
};

__device__ inline Tally warp_tally(bool vote) {
  const unsigned votes = __ballot_sync(kAllLanes, vote);
  return {static_cast<unsigned>(__popc(votes)),
          static_cast<unsigned>(__popc(votes & ((1U << lane()) - 1)))};
}

}  // namespace warpknn::cuda
