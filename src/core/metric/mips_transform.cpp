#include "core/metric/mips_transform.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/errors.h"
#include "core/base/loops.h"
#include "core/base/median.h"
#include "core/metric/scaling.h"

namespace warpknn {
namespace {

/// If the longest row is this many times the median, distances after the transform are too alike to
/// rank the rows for almost any query.
constexpr double kGreatestRatio = 1e8;

void check_ratio(const std::vector<double>& norms) {
  const auto longest = std::max_element(norms.begin(), norms.end());
  const auto is_short = [&](double norm) { return norm > 0 && *longest > kGreatestRatio * norm; };
  if (std::none_of(norms.begin(), norms.end(), is_short) || !is_short(nonzero_median(norms)))
    return;
  throw InputError(bad_row(longest - norms.begin(),
                           "too large: for the inner product, no row may be over 1e8 times as long "
                           "as the median row. Remove or rescale such rows."));
}

/// The extra columns of a row of length `norm`: floats whose squares sum to radius^2 - norm^2.
std::array<double, kMipsCols> missing_length(double norm, double radius) {
  std::array<double, kMipsCols> extras{};
  if (norm >= radius) return extras;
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

MipsRows::MipsRows(const Source& source, Workers& workers)
    : by_row_(source, workers),
      source_(by_row_.source()),
      extras_(source.shape().rows * kMipsCols) {}

const double* MipsRows::complete(const std::vector<double>& lengths, UnevenNorms uneven,
                                 Workers& workers) {
  if (uneven == UnevenNorms::refuse) check_ratio(lengths);
  const double longest = lengths.empty() ? 0 : *std::max_element(lengths.begin(), lengths.end());
  // Any larger sphere will do, and on this one the extra values keep their digits.
  place_on_sphere(longest > 0 ? std::max(longest, kLeastExtent) : longest, lengths, workers);
  return extras_.data();
}

void MipsRows::place_on_sphere(double radius, const std::vector<double>& lengths,
                               Workers& workers) {
  radius_ = radius;
  for_each_index(lengths.size(), workers, [&](std::size_t row) {
    const std::array<double, kMipsCols> extras = missing_length(lengths[row], radius_);
    std::copy(extras.begin(), extras.end(), &extras_[row * kMipsCols]);
  });
}

const double* MipsRows::read(Run run, double* scratch) const {
  const std::size_t cols = source_.shape().cols;
  if (layout() == Layout::by_column) {
    if (run.line < cols) return source_.read(run, scratch);
    for (std::size_t i = 0; i < run.count; ++i) scratch[i] = extra(run.first + i, run.line - cols);
    return scratch;
  }
  const std::size_t own = std::min(run.count, cols - std::min(cols, run.first));
  if (own > 0) {
    const double* values = source_.read({run.line, run.first, own}, scratch);
    if (own == run.count) return values;
    if (values != scratch) std::copy_n(values, own, scratch);
  }
  for (std::size_t i = own; i < run.count; ++i) scratch[i] = extra(run.line, run.first + i - cols);
  return scratch;
}

std::size_t MipsRows::most_nonzeros(std::size_t line) const {
  return source_.most_nonzeros(line) + kMipsCols;
}

void MipsRows::nonzeros(Run run, std::vector<Nonzero>& out) const {
  const std::size_t cols = source_.shape().cols;
  const std::size_t end = run.first + run.count;
  // The source's own values end here, and the extra ones begin.
  const std::size_t own_end = std::clamp(cols, run.first, end);
  out.clear();
  if (own_end > run.first) source_.nonzeros({run.line, run.first, own_end - run.first}, out);
  for (std::size_t place = own_end; place < end; ++place)
    out.push_back({static_cast<std::uint32_t>(place), extra(run.line, place - cols)});
}

void transform_query(double* query, std::size_t cols, double radius) {
  std::fill_n(query + cols, kMipsCols, 0.0);
  std::transform(query, query + cols, query, QueryGain(length_of(query, cols), radius));
}

void transform_radius_query(double* query, std::size_t cols, ProductThreshold threshold) {
  std::fill_n(query + cols, kMipsCols, 0.0);
  const double norm = length_of(query, cols);
  if (norm == 0 || threshold.radius == 0) {
    std::fill_n(query, cols, 0.0);
    return;
  }
  // At a length L, the wanted rows lie within the root of L^2 + M^2 - 2 L M cosine.
  const double cosine = std::clamp(threshold.least / norm, -1.0, 1.0);
  const double length = threshold.radius * (cosine + std::hypot(cosine, 1.0));
  for (std::size_t col = 0; col < cols; ++col) query[col] = query[col] / norm * length;
}

}  // namespace warpknn
