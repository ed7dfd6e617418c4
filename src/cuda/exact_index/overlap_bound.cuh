// Bounds the overlaps (core/metric/sparse_sums.h) of a query and a row by a sum of integers.
//
// The overlaps add up to at most twice the product of the two lengths in l2, and twice the query's
// size in the other norms. Each is counted as a *share* of that, in fixed point, so rows of any
// magnitude get the same precision. A posting holds its value as a float, its *code*.
#pragma once

#include <cfloat>
#include <cstdint>

#include "core/metric/scaling.h"
#include "core/metric/sparse_sums.h"

namespace warpknn::cuda {

/// Sums below this may have lost digits to underflow (see core/metric/underflow.h).
__device__ inline double least_sum(Norm norm) { return norm == Norm::l2 ? 0x1p-960 : 0x1p-480; }

/// At least the length in `norm` of a row of this size, and never 0.
__device__ inline double padded_length(Norm norm, double size) {
  return norm == Norm::l2 ? sqrt(size + least_sum(norm)) : size + least_sum(norm);
}

/// Takes mapped values, which are below 2^400, into the range of a float.
constexpr double kCodeGain = 0x1p-300;

/// The code of a value in a row of this size.
__device__ inline float posting_code(Norm norm, double value, double size) {
  if (norm == Norm::l0) return static_cast<float>(value);
  if (norm == Norm::l2) return static_cast<float>(value / padded_length(norm, size));
  return static_cast<float>(copysign(double{__double2float_ru(fabs(value) * kCodeGain)}, value));
}

template <Norm N>
class OverlapBound {
 public:
  /// For a query of this size that stores `values`, among rows that store at most `longest`.
  __device__ OverlapBound(double size, std::uint32_t values, std::uint32_t longest)
      : size_(size),
        length_(padded_length(N, size)),
        rounding_(sum_rounding(std::size_t{values} + longest)),
        margin_(kWhole * (0x1p-21 + rounding_) + 2.0 * values),
        gain_(kWhole / 2 / length_) {
    code_gain_ = __double2float_ru(N == Norm::l1 ? gain_ / kCodeGain : gain_);
  }

  __device__ double size() const { return size_; }

  /// The form in which `share` takes one of the query's values.
  __device__ float weight(double value) const {
    return static_cast<float>(N == Norm::l0 ? value : value * gain_);
  }

  /// The share of one column, which is even. Values that a float cannot tell apart count as equal.
  __device__ int share(float weight, float code) const {
    float half = weight * code;
    if (N == Norm::l0) half = weight == code ? code_gain_ : code_gain_ / 2;
    if (N == Norm::l1)
      half = signbit(weight) == signbit(code) ? fminf(fabsf(weight), fabsf(code) * code_gain_) : 0;
    return 2 * __float2int_rz(half);
  }

  /// In l2, the most that the query's values of this total `size` can add to a sum of shares.
  __device__ int most_share(double size) const {
    return __double2int_ru(padded_length(N, size) / length_ * kWhole * (1 + rounding_)) + 1;
  }

  /// Rules out rows that are sure to be farther than `distance`, from now on.
  __device__ void limit_to(double distance, const Scaling& scaling) {
    // The smallest distances are subnormal, and have an absolute error.
    const double reach = scaling.mapped_distance(distance + 0x1p-1073);
    limit_ = (N == Norm::l2 ? reach * reach : reach) * (1 + 2 * rounding_) + least_sum(N);
  }

  /// A row whose size is between these two is ruled out if its shares add up to less than this.
  __device__ int least_share(double smallest, double largest) const {
    const double overlaps = (size_ + smallest) * (1 - rounding_) - limit_;
    const double other = N == Norm::l2 ? padded_length(N, overlaps < 0 ? smallest : largest) : 1;
    return __double2int_rd(overlaps / (2 * length_ * other) * kWhole - margin_);
  }

 private:
  /// The greatest share.
  static constexpr double kWhole = 0x1p30;

  double size_;
  double length_;
  double rounding_;
  /// What a sum of shares may lack: three roundings to float, and the truncation of each share.
  double margin_;
  /// Turn a value, and a code, into half a share.
  double gain_;
  float code_gain_;
  /// No row whose sum is above this can be in the answer.
  double limit_ = HUGE_VAL;
};

}  // namespace warpknn::cuda
