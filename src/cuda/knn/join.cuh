// The local join of NN-descent. Each row has up to kJoinRows *members*: itself, some of its
// neighbours and some of its reverse neighbours. The join scores every pair of members, and
// *proposes* each to the other's candidate list. It changes no list: the caller merges the
// proposals afterwards, so the result does not depend on the order of the blocks.
#pragma once

#include <cstdint>

#include "cuda/runtime/context.cuh"
#include "cuda/views.cuh"

namespace warpknn::cuda {

/// The most rows in one join.
constexpr unsigned kJoinRows = 64;

/// A row's position and whether it is new, that is, not yet joined. The bits are laid out as in the
/// low half of a Candidate.
struct Member {
  std::uint32_t bits;

  __device__ static Member none() { return {~std::uint32_t{0}}; }
  __device__ static Member of(Row position, bool is_new) {
    return {position << 1 | (is_new ? 0 : 1)};
  }

  __device__ bool exists() const { return bits != none().bits; }
  __device__ Row position() const { return bits >> 1; }
  __device__ bool is_new() const { return (bits & 1) == 0; }

  /// Flips bits of the position by the seed, and a second call restores them. Members compete for a
  /// place by `atomicMin`, and scrambling them makes the winner a random one.
  __device__ Member scrambled(std::uint64_t seed) const {
    return exists() ? Member{bits ^ (static_cast<std::uint32_t>(seed) & 0x7FFFFFFEU)} : *this;
  }
};

/// A pseudo-random slot among `count`.
__device__ inline std::uint32_t hashed_slot(Row row, std::uint64_t seed, std::uint32_t count) {
  std::uint32_t bits = (row ^ static_cast<std::uint32_t>(seed >> 32)) * 0x9E3779B1U;
  bits = (bits ^ bits >> 15) * 0x85EBCA6BU;
  return __umulhi(bits, count);
}

struct Join {
  ReducedRows rows;
  /// The candidate lists, which the join only reads.
  Lists<Candidate> lists;
  /// kJoinRows scrambled members for each row. Some may be `Member::none()`, and some repeated.
  Lists<Member> members;
  /// Unsorted, and empty at first. A pair that would enter a row's list competes for a hashed slot
  /// here. The lowest wins, so the order of arrival cannot matter.
  Lists<Candidate> proposals;
  std::uint64_t seed;
};

/// Runs the join of each of `rows`. Does not wait.
void join(const Queue& queue, const Join& join, Range rows);

}  // namespace warpknn::cuda
