// Inner products and lengths of the user's own values, in double.
//
// Every device sums them in one order, and fuses no operation: column c goes to partial sum c % 8,
// and those are added as a warp adds them, in pairs that are 4, 2 and then 1 apart. A product
// therefore has the same bits wherever it was computed, which breaking ties relies on.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstddef>
#include <vector>

#include "core/base/workers.h"
#include "core/data/source.h"

namespace warpknn {

constexpr unsigned kPartialSums = 8;

double product_of(const double* x, const double* y, std::size_t cols);
double product_of(const double* x, const std::vector<Nonzero>& y);
double product_of(const std::vector<Nonzero>& x, const std::vector<Nonzero>& y);

/// Throws the InputError for a query that has a product which is not finite.
[[noreturn]] void reject_overflow(Row query);

/// 1 if a row's sum of `squares` is far from overflow and underflow. Otherwise the factor for its
/// values that makes it so.
WARPKNN_SHARED constexpr double safe_gain(double squares) {
  if (squares < 0x1p-900) return 0x1p600;
  return squares <= 0x1p900 ? 1 : 0x1p-600;
}

/// The length of a row whose values, times `gain`, have this sum of `squares`. It is 0 if that is
/// not finite.
WARPKNN_SHARED inline double length_from(double squares, double gain) {
  const double length = sqrt(squares) / gain;
  return length <= DBL_MAX ? length : 0;
}

/// The Euclidean length, or 0 for a row with a value that is not finite.
double length_of(const double* row, std::size_t cols);

/// `length_of` each row.
std::vector<double> row_lengths(const Source& source, Workers& workers);

}  // namespace warpknn
