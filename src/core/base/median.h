// Medians, which give a scale that outliers cannot move.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

namespace warpknn {

/// The upper median, or 0 if there are no values.
inline double median(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + static_cast<std::ptrdiff_t>(values.size() / 2);
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

/// The median of the values that are not zero. Zeros may be many, and say nothing about a scale.
inline double nonzero_median(std::vector<double> values) {
  values.erase(std::remove(values.begin(), values.end(), 0.0), values.end());
  return median(std::move(values));
}

}  // namespace warpknn
