#include "core/data/gaps.h"

#include <algorithm>
#include <cmath>

namespace warpknn {
namespace {

/// The fewest sampled rows that count as a cluster.
constexpr std::size_t kLeastMembers = 12;
/// Rows are *close* if the data is this many times as wide as their distance. From about there,
/// reduced rows stop telling neighbours apart.
constexpr double kTightness = 128;
/// Consecutive rows are sampled together, and may be alike for other reasons. So rows are compared
/// with those that lie this many places further on in the column's order.
constexpr std::size_t kComparedPlaces = 4;

std::size_t widest_column(const double* sample, Shape shape, const std::vector<double>& centre) {
  std::vector<double> spreads(shape.cols);
  for (std::size_t row = 0; row < shape.rows; ++row) {
    for (std::size_t col = 0; col < shape.cols; ++col)
      spreads[col] += std::abs(sample[row * shape.cols + col] - centre[col]);
  }
  return std::max_element(spreads.begin(), spreads.end()) - spreads.begin();
}

/// Whether most of the sorted `rows` are within `close` of a row that follows them.
bool are_tight(const std::vector<const double*>& rows, Shape shape, double close) {
  std::size_t count = 0;
  for (std::size_t i = kComparedPlaces; i < shape.rows; ++i) {
    double squared = 0;
    for (std::size_t col = 0; col < shape.cols && squared <= 1; ++col) {
      const double difference = (rows[i][col] - rows[i - kComparedPlaces][col]) / close;
      squared += difference * difference;
    }
    count += squared <= 1 ? 1 : 0;
  }
  return 2 * count > shape.rows;
}

}  // namespace

Gaps find_gaps(const double* sample, Shape shape, const std::vector<double>& centre) {
  if (shape.rows < 2 * kLeastMembers) return {};
  Gaps gaps{widest_column(sample, shape, centre), {}};
  std::vector<const double*> rows(shape.rows);
  for (std::size_t i = 0; i < shape.rows; ++i) {
    rows[i] = sample + i * shape.cols;
    if (!std::isfinite(rows[i][gaps.col])) return {};
  }
  // A stable sort keeps the outcome the same under every standard library.
  std::stable_sort(rows.begin(), rows.end(),
                   [&](const double* a, const double* b) { return a[gaps.col] < b[gaps.col]; });
  const auto extent = [&](std::size_t first, std::size_t last) {
    return rows[last][gaps.col] - rows[first][gaps.col];
  };

  // The width leaves out the extremes, since a few outliers blur no other row.
  const double close = extent(kLeastMembers - 1, shape.rows - kLeastMembers) / kTightness;
  if (!(close > 0) || !are_tight(rows, shape, close)) return {};
  for (std::size_t next = kLeastMembers; next + kLeastMembers <= shape.rows; ++next) {
    // Chance leaves no such gap in a continuous distribution, however thin its tail.
    const double beside = std::max({extent(next - kLeastMembers, next - 1),
                                    extent(next, next + kLeastMembers - 1), close / 2});
    const double gap = extent(next - 1, next);
    if (gap > 2 * beside) gaps.middles.push_back(rows[next][gaps.col] - gap / 2);
  }
  return gaps;
}

}  // namespace warpknn
