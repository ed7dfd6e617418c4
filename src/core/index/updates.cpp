#include "core/index/updates.h"

#include <algorithm>
#include <cmath>

#include "core/base/median.h"
#include "core/base/random.h"

namespace warpknn {
namespace {

/// A graph of up to this many rows is as quick to change as to make up for.
constexpr std::size_t kSmallGraph = 1024;
/// A row keeps the scale if it is at most this many times the size of a typical sampled one.
constexpr double kGreatestGrowth = 1e4;
constexpr std::size_t kScaleSampleRows = 15;

double largest_value(const IndexRows& rows, Row row) {
  const RowView view = rows.row_view(row);
  double largest = 0;
  for (std::size_t i = 0; i < view.count; ++i) largest = std::max(largest, std::abs(view.value(i)));
  return largest;
}

}  // namespace

std::size_t most_pending_rows(std::size_t rows) {
  return rows <= kSmallGraph ? 0 : static_cast<std::size_t>(2 * std::sqrt(rows));
}

bool keeps_scale(const Index& index, const std::vector<Row>& rows) {
  if (!has_gain(index.metric)) return true;
  std::vector<double> sizes;
  for (const Row row : draw_sample(kScaleSampleRows, index.linked_rows(), 0))
    sizes.push_back(largest_value(index.rows, row));
  const double limit = kGreatestGrowth * nonzero_median(sizes);
  return std::all_of(rows.begin(), rows.end(),
                     [&](Row row) { return largest_value(index.rows, row) <= limit; });
}

}  // namespace warpknn
