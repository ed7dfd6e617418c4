#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "core/base/buffer.h"
#include "core/base/loops.h"
#include "core/base/random.h"
#include "core/data/rows.h"
#include "core/metric/scaling.h"

namespace warpknn {
namespace {

/// The centre is the median of this many means, so that an outlier in the sample cannot move it.
constexpr std::size_t kGroups = 5;
/// Rows are sampled in runs of this many, since adjacent values of a column share a cache line.
constexpr std::size_t kAdjacent = 4;
/// Columns per work item.
constexpr std::size_t kStrip = 32;

struct Sample {
  Shape shape;
  Buffer<double> values;

  double* row(std::size_t i) const { return &values[i * shape.cols]; }
};

struct RowFacts {
  std::uint64_t hash = 0;
  double largest = 0;
  bool fits_float = true;
};

/// Each column of a sampled row costs a miss of the cache, so wide sources give fewer rows.
Sample take_sample(const Source& source, Workers& workers) {
  const Shape shape = source.shape();
  const std::size_t wanted = std::clamp<std::size_t>((1 << 18) / shape.cols, 4 * kGroups, 512);
  const std::size_t count = std::min(wanted, shape.rows);
  const Draw draw{0, ceil_div(count, kAdjacent), ceil_div(shape.rows, kAdjacent)};
  std::vector<Row> rows;
  for (std::size_t i = 0; i < draw.count * kAdjacent; ++i) {
    const std::size_t row = draw[i / kAdjacent] * kAdjacent + i % kAdjacent;
    if (row < shape.rows) rows.push_back(row);
  }
  Sample sample{{rows.size(), shape.cols}, Buffer<double>(rows.size() * shape.cols)};
  gather_rows(source, rows, sample.values.data(), workers);
  return sample;
}

RowFacts examine(const double* row, std::size_t cols) {
  RowFacts facts;
  for (std::size_t col = 0; col < cols; ++col) {
    facts.hash += hash_value(row[col], col, 0);
    facts.largest = std::max(facts.largest, std::abs(row[col]));
    facts.fits_float &= static_cast<float>(row[col]) == row[col];
  }
  return facts;
}

std::vector<double> find_centre(const Sample& sample, Workers& workers) {
  const Shape shape = sample.shape;
  const std::size_t groups = std::min(kGroups, shape.rows);
  const std::size_t each = shape.rows / groups;
  std::vector<double> centre(shape.cols);
  for_each_chunk({shape.cols, kStrip}, workers, [&](std::size_t first, std::size_t end, unsigned) {
    for (std::size_t col = first; col < end; ++col) {
      std::array<double, kGroups> sums{};
      for (std::size_t g = 0; g < groups; ++g) {
        for (std::size_t i = 0; i < each; ++i) sums[g] += sample.row(g * each + i)[col];
        if (!std::isfinite(sums[g])) sums[g] = 0;
      }
      std::nth_element(sums.begin(), sums.begin() + groups / 2, sums.begin() + groups);
      centre[col] = sums[groups / 2] / static_cast<double>(each);
    }
  });
  return centre;
}

}  // namespace

SampleStatistics sample_statistics(const Source& source, Metric metric, Workers& workers) {
  const Sample sample = take_sample(source, workers);
  const std::size_t cols = sample.shape.cols;
  std::vector<RowFacts> facts(sample.shape.rows);
  workers.for_each(facts.size(), [&](std::size_t i, unsigned /*worker*/) {
    double* row = sample.row(i);
    facts[i] = examine(row, cols);
    if (is_angular(metric)) std::transform(row, row + cols, row, unit_map(row, cols, metric));
  });

  SampleStatistics result;
  result.metric = metric;
  result.centre = find_centre(sample, workers);
  std::sort(facts.begin(), facts.end(),
            [](const RowFacts& a, const RowFacts& b) { return a.hash < b.hash; });
  for (std::size_t i = 0; i < facts.size(); ++i) {
    result.fits_float &= facts[i].fits_float;
    result.has_copies |= i >= 2 && facts[i].hash == facts[i - 2].hash;
    if (facts[i].largest > 0) result.smallest_row = std::min(result.smallest_row, facts[i].largest);
  }
  return result;
}

}  // namespace warpknn
