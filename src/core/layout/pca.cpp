#include "core/layout/pca.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "core/base/loops.h"
#include "core/base/median.h"
#include "core/base/random.h"
#include "core/data/sparse.h"
#include "core/data/subset.h"

namespace warpknn {
namespace {

constexpr std::size_t kMostSampledRows = 4096;
/// Wide rows are sampled for about this many values, but never fewer rows than `kLeastSampledRows`.
constexpr std::size_t kSampledValues = std::size_t{1} << 21;
constexpr std::size_t kLeastSampledRows = 256;
constexpr int kSubspaceIterations = 24;
/// Beside a row this many times as large as most, rounding would start to hide the others' spread.
constexpr double kHugeRatio = 1e6;

/// `rows` of `source`, less those that are far larger than most, as a code for a missing value is.
std::vector<Row> without_huge_rows(const Source& source, const std::vector<Row>& rows) {
  std::vector<double> largest(rows.size());
  visit_nonzeros(RowSubset(source, rows), {0, static_cast<Row>(rows.size())},
                 [&](Row row, std::uint32_t, double value) {
                   largest[row] = std::max(largest[row], std::abs(value));
                 });
  const double limit = kHugeRatio * nonzero_median(largest);
  std::vector<Row> kept;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (largest[i] <= limit) kept.push_back(rows[i]);
  }
  return kept;
}

void add_multiple(double factor, const double* from, double* to, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) to[i] += factor * from[i];
}

/// `source` times `axes`, which has a row for each of its columns, divided by `unit`.
Coordinates project(const Source& source, const Coordinates& axes, double unit, Workers& workers) {
  Coordinates scores({source.shape().rows, axes.dims()});
  for_each_nonzero(source, workers, [&](Row row, std::uint32_t col, double value) {
    add_multiple(value / unit, axes[col], scores[row], axes.dims());
  });
  return scores;
}

}  // namespace

Coordinates principal_scores(const Source& source, std::size_t dims, std::uint64_t seed,
                             Workers& workers) {
  const Shape shape = source.shape();
  const std::size_t width = mean_nonzeros(source).value_or(shape.cols) + 1;
  const std::size_t wanted =
      std::clamp(kSampledValues / width, kLeastSampledRows, kMostSampledRows);
  const std::vector<Row> sampled = without_huge_rows(source, draw_sample(wanted, shape.rows, seed));
  const SparseCopy copy(RowSubset(source, sampled), workers);
  const Source& sample = copy.rows();
  const Range all{0, static_cast<Row>(sample.shape().rows)};
  double unit = std::numeric_limits<double>::min();
  visit_nonzeros(sample, all,
                 [&](Row, std::uint32_t, double value) { unit = std::max(unit, std::abs(value)); });

  Coordinates axes = Coordinates::random({shape.cols, dims}, seed);
  for (int iteration = 0; iteration < kSubspaceIterations; ++iteration) {
    // Centring the scores stands for centring the rows, which would fill a sparse matrix. The
    // second time removes what rounding left of a large mean.
    Coordinates scores = project(sample, axes, unit, workers);
    scores.centre();
    scores.orthonormalise();
    scores.centre();
    axes = Coordinates(axes.shape());
    visit_nonzeros(sample, all, [&](Row row, std::uint32_t col, double value) {
      add_multiple(value / unit, scores[row], axes[col], dims);
    });
    axes.orthonormalise();
  }
  Coordinates scores = project(source, axes, unit, workers);
  // A row outside the sample may be so much larger as to overflow.
  for (std::size_t row = 0; row < shape.rows; ++row) {
    std::replace_if(
        scores[row], scores[row + 1], [](double x) { return !std::isfinite(x); }, 0);
  }
  return scores;
}

}  // namespace warpknn
