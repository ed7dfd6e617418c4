// The local join of NN-descent: compares the rows around each row with one another.
#pragma once

#include <cstdint>

#include "cuda/runtime/context.cuh"
#include "cuda/views.cuh"

namespace warpknn::cuda {

/// The most rows in one join.
constexpr unsigned kJoinRows = 64;

/// A row in a join: the low half of a Candidate, so a position and whether it is new.
struct Member {
  std::uint32_t bits;

  __device__ static Member none() { return {~std::uint32_t{0}}; }
  __device__ static Member of(Row position, bool is_new) {
    return {position << 1 | (is_new ? 0 : 1)};
  }

  __device__ bool exists() const { return bits != none().bits; }
  __device__ Row position() const { return bits >> 1; }
  __device__ bool is_new() const { return (bits & 1) == 0; }

  /// Its own inverse. Storing members scrambled makes the lowest of several a random one of them.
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
  /// Only read.
  Lists<Candidate> lists;
  /// kJoinRows for each row, scrambled, with gaps and repeats.
  Lists<Member> members;
  /// Unsorted, and empty at first. A pair that would enter a row's list competes for a hashed slot
  /// here. The lowest wins, so the order of arrival cannot matter.
  Lists<Candidate> proposals;
  std::uint64_t seed;
};

/// The joins around `rows`. Does not wait.
void join(const Queue& queue, const Join& join, Range rows);

}  // namespace warpknn::cuda
