#include "core/lift.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/errors.h"
#include "core/frame.h"
#include "core/rows.h"

namespace warpknn {
namespace {

/// With the longest row this many times the median, products keep about eight digits.
constexpr double kGreatestRatio = 1e8;

/// 0 for a row that is zero or cannot be searched.
double norm_of(const double* row, std::size_t cols) {
  const double norm = 1 / unit_map(row, cols, Metric::cosine).gain;
  return std::isfinite(norm) ? norm : 0;
}

void check_ratio(const std::vector<double>& norms) {
  std::vector<double> positive;
  std::copy_if(norms.begin(), norms.end(), std::back_inserter(positive),
               [](double norm) { return norm > 0; });
  if (positive.empty()) return;
  const auto median = positive.begin() + static_cast<std::ptrdiff_t>(positive.size() / 2);
  std::nth_element(positive.begin(), median, positive.end());
  const auto longest = std::max_element(norms.begin(), norms.end());
  if (*longest <= kGreatestRatio * *median) return;
  throw InputError("Row " + std::to_string(longest - norms.begin() + 1) +
                   " is too large: for the inner product, no row may be over 1e8 times as long as "
                   "the median row. Remove or rescale such rows.");
}

/// Floats whose squares sum to radius^2 - norm^2.
std::array<double, kLiftCols> missing_length(double norm, double radius) {
  std::array<double, kLiftCols> extras{};
  if (norm == radius) return extras;
  const int exponent = std::ilogb(radius);
  double rest = std::ldexp(radius - norm, -exponent) * std::ldexp(radius + norm, -exponent);
  for (double& extra : extras) {
    const double part = std::nextafter(static_cast<float>(std::sqrt(rest)), 0.0F);
    rest -= part * part;
    extra = std::ldexp(part, exponent);
  }
  return extras;
}

}  // namespace

Lifted::Lifted(const Source& source, Workers& workers)
    : source_(source), extras_(source.shape().rows) {
  std::vector<double> norms(extras_.size());
  const std::size_t cols = source.shape().cols;
  for_each_row(source, workers,
               [&](std::size_t row, const double* values) { norms[row] = norm_of(values, cols); });
  check_ratio(norms);
  radius_ = *std::max_element(norms.begin(), norms.end());
  for (std::size_t row = 0; row < norms.size(); ++row)
    extras_[row] = missing_length(norms[row], radius_);
}

const double* Lifted::read(Run run, double* scratch) const {
  const std::size_t cols = source_.shape().cols;
  if (layout() == Layout::by_column) {
    if (run.line < cols) return source_.read(run, scratch);
    for (std::size_t i = 0; i < run.count; ++i)
      scratch[i] = extras_[run.first + i][run.line - cols];
    return scratch;
  }
  const std::size_t own = std::min(run.count, cols - std::min(cols, run.first));
  if (own > 0) {
    const double* values = source_.read({run.line, run.first, own}, scratch);
    if (own == run.count) return values;
    if (values != scratch) std::copy_n(values, own, scratch);
  }
  for (std::size_t i = own; i < run.count; ++i)
    scratch[i] = extras_[run.line][run.first + i - cols];
  return scratch;
}

void Lifted::rescore(const Source& queries, GraphOutput output, Workers& workers) const {
  const Shape shape = queries.shape();
  for_each_row(queries, workers, [&](std::size_t query, const double* values) {
    std::vector<double> scratch(shape.cols);
    std::vector<Neighbour> found(output.k);
    for (std::size_t j = 0; j < output.k; ++j) {
      const auto row = static_cast<Row>(output.idx[j * shape.rows + query] - 1);
      const double* target = source_.row(row, scratch.data());
      found[j] = {0 - std::inner_product(values, values + shape.cols, target, 0.0), row};
      if (std::isfinite(found[j].distance)) continue;
      throw InputError("Row " + std::to_string(query + 1) +
                       " is too large: its inner products overflow. Rescale the data.");
    }
    std::sort(found.begin(), found.end());
    for (std::size_t j = 0; j < output.k; ++j) output.set(j * shape.rows + query, found[j]);
  });
}

void lift_query(double* query, std::size_t cols, double radius) {
  std::fill_n(query + cols, kLiftCols, 0.0);
  const double norm = norm_of(query, cols);
  if (norm == 0) return;
  const int exponent = std::ilogb(radius > 0 ? radius : 1) - std::ilogb(norm);
  for (std::size_t col = 0; col < cols; ++col) query[col] = std::ldexp(query[col], exponent);
}

}  // namespace warpknn
