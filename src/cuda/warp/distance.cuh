// Distances by direct differences, each computed by a team of adjacent lanes.
#pragma once

#include "cuda/views.cuh"
#include "cuda/warp/lanes.cuh"

namespace warpknn::cuda {

/// Eight lanes read a whole panel of a filter row in one request.
constexpr unsigned kTeam = 8;

/// The squared distance between two filter rows, within a relative `stride` * 2^-23.
__device__ inline float team_gap(const __half* x, const __half* y, std::uint32_t stride) {
  struct alignas(16) Piece {
    __half2 pairs[4];
  };
  float sum = 0;
#pragma unroll 4
  for (std::uint32_t col = lane() % kTeam * 8; col < stride; col += kTeam * 8) {
    const Piece a = *reinterpret_cast<const Piece*>(x + col);
    const Piece b = *reinterpret_cast<const Piece*>(y + col);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float2 u = __half22float2(a.pairs[i]);
      const float2 v = __half22float2(b.pairs[i]);
      sum = fmaf(u.x - v.x, u.x - v.x, sum);
      sum = fmaf(u.y - v.y, u.y - v.y, sum);
    }
  }
  return warp_sum<kTeam>(sum);
}

/// The squared distance between two mapped rows, in double.
template <typename X, typename Y>
__device__ inline double team_squared(StoredRow<X> x, StoredRow<Y> y, std::uint32_t cols) {
  double sum = 0;
#pragma unroll 8
  for (std::uint32_t col = lane() % kTeam; col < cols; col += kTeam) {
    const double difference = x.mapped(col) - y.mapped(col);
    sum = fma(difference, difference, sum);
  }
  return warp_sum<kTeam>(sum);
}

/// Lanes below `count` each name a target and get `measure(target)`, which a team computes for
/// them. Other lanes get zero. All lanes call this.
template <typename Measure>
__device__ inline auto warp_by_teams(unsigned count, Row target, Measure measure) {
  constexpr unsigned kTeams = kWarp / kTeam;
  decltype(measure(target)) own = 0;
  for (unsigned first = 0; first < count; first += kTeams) {
    const Row assigned = warp_read(target, min(first + lane() / kTeam, count - 1));
    const auto result = warp_read(measure(assigned), lane() % kTeams * kTeam);
    if (lane() / kTeams == first / kTeams && lane() < count) own = result;
  }
  return own;
}

}  // namespace warpknn::cuda
