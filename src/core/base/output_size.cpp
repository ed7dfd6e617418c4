#include "core/base/output_size.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/random.h"

namespace warpknn {
namespace {

/// The first sample has this many rows, each later one is this many times larger, and none has more
/// than one row in this many.
constexpr std::size_t kSampleStep = 32;
/// An estimate must pass the limit by this many standard errors, and then by this factor.
constexpr double kErrors = 6;
constexpr double kLimitMargin = 1.25;

}  // namespace

void refuse_by_sample(std::size_t rows, const Measure& measure, std::size_t limit) {
  for (std::size_t size = kSampleStep; size * kSampleStep <= rows; size *= kSampleStep) {
    const auto count = static_cast<double>(size);
    double mean = 0;
    double square = 0;
    for (const double length : measure(draw_sample(size, rows, size))) {
      mean += length / count;
      square += length * length / count;
    }
    const double error = std::sqrt(std::max(square - mean * mean, 0.0) / (count - 1));
    const auto all = static_cast<double>(rows);
    if ((mean - kErrors * error) * all > kLimitMargin * static_cast<double>(limit)) {
      throw Oversized{mean * all, true};
    }
  }
}

std::size_t total_within(const Lengths& lengths, std::size_t limit) {
  const std::size_t total = std::accumulate(lengths.begin(), lengths.end(), std::size_t{0});
  if (total > limit) throw Oversized{static_cast<double>(total), false};
  return total;
}

}  // namespace warpknn
