#include "core/queries.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>

#include "core/lift.h"

namespace warpknn {
namespace {

/// A source is transposed in patches of this many rows, which repay a jump to another column, by
/// this many columns, which fill a cache line of each row.
constexpr Row kBand = 256;
constexpr std::size_t kStrip = 8;

/// Writes at most kBand rows of a source that lies by column to `out`.
void transpose(const Source& source, Range rows, ListView<double> out) {
  const std::size_t cols = source.shape().cols;
  std::array<std::array<double, kBand>, kStrip> scratch;
  std::array<const double*, kStrip> lines;
  for (std::size_t first = 0; first < cols; first += kStrip) {
    const std::size_t width = std::min(kStrip, cols - first);
    for (std::size_t j = 0; j < width; ++j)
      lines[j] = source.read({first + j, rows.begin, rows.size()}, scratch[j].data());
    for (Row i = 0; i < rows.size(); ++i) {
      for (std::size_t j = 0; j < width; ++j) out[i][first + j] = lines[j][i];
    }
  }
}

}  // namespace

const double* Rounded::read(Run run, double* scratch) const {
  const double* values = source_.read(run, scratch);
  if (!rounds_) return values;
  for (std::size_t i = 0; i < run.count; ++i) {
    scratch[i] = std::abs(values[i]) <= FLT_MAX ? static_cast<float>(values[i]) : values[i];
  }
  return scratch;
}

Queries Queries::subset(const std::vector<Row>& numbers) const {
  Queries some = *this;
  some.rows_ = numbers;
  if (!rows_.empty()) {
    for (Row& row : some.rows_) row = rows_[row];
  }
  return some;
}

Shape Queries::shape() const {
  const Shape whole = source_.shape();
  return {rows_.empty() ? whole.rows : rows_.size(), whole.cols + (form_.lift ? kLiftCols : 0)};
}

void Queries::read(Range queries, double* out) const {
  const std::size_t cols = source_.shape().cols;
  const auto stride = static_cast<std::uint32_t>(shape().cols);
  const auto row_of = [&](Row query) { return rows_.empty() ? query : rows_[query]; };
  for (Row first = queries.begin; first < queries.end;) {
    Row count = 1;
    if (source_.layout() == Layout::by_row) {
      const double* values = source_.read({row_of(first), 0, cols}, out);
      if (values != out) std::copy_n(values, cols, out);
    } else {
      const Row most = std::min(kBand, queries.end - first);
      while (count < most && row_of(first + count) == row_of(first) + count) ++count;
      transpose(source_, {row_of(first), row_of(first) + count}, {out, stride});
    }
    for (Row i = 0; i < count; ++i, ++first, out += stride) map(out);
  }
}

void Queries::reject(Invalid invalid, Workers& workers) const {
  if (invalid.directionless) reject_directionless(source_, form_.frame.metric, workers);
  reject_value(source_, limit(), workers);
}

ValueLimit Queries::limit() const {
  ValueLimit limit{kGreatestValue, ""};
  if (form_.rounded) limit = {FLT_MAX, "the index holds single precision, which ends at 3.4e38"};
  const double mappable = kGreatestMapped / form_.frame.gain;
  if (!form_.lift && form_.frame.metric == Metric::euclidean && mappable < limit.limit) {
    limit = {mappable, "it is over 1e24 times any value among the rows that are searched"};
  }
  return limit;
}

void Queries::map(double* row) const {
  const std::size_t cols = source_.shape().cols;
  const double largest = limit().limit;
  if (!std::all_of(row, row + cols, [&](double value) { return std::abs(value) <= largest; })) {
    throw Invalid{false};
  }
  RowMap map{0, form_.frame.gain};
  if (form_.lift) {
    map.gain = 1;
    lift_query(row, cols, *form_.lift * form_.frame.gain);
  } else if (form_.frame.metric != Metric::euclidean) {
    map = unit_map(row, cols, form_.frame.metric);
    if (map.gain == 0) throw Invalid{true};
  }
  std::transform(row, row + cols, row, map);
}

}  // namespace warpknn
