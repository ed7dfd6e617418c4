#include "core/metric/scaling.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <string>

#include "core/base/errors.h"
#include "core/data/rows.h"

namespace warpknn {
namespace {

/// A data set is mapped to below 2^this, which leaves its queries room up to kGreatestMapped.
constexpr int kMappedExponent = 400;
/// Reduced values stay below 2^this, inside the range of half precision.
constexpr int kReducedExponent = 15;

/// The power of two that takes `value` to just under 2^exponent.
double power_towards(double value, int exponent) {
  if (value == 0) return 1;
  return std::ldexp(1.0, std::min(exponent - 1 - std::ilogb(value), 1000));
}

/// The rows whose values pass `test`, in no fixed order. An earlier pass has met at least one.
template <typename Test>
std::vector<Row> find_rows(const Source& source, Workers& workers, Test test) {
  std::vector<Row> found;
  std::mutex mutex;
  for_each_row(source, workers, [&](std::size_t row, const double* values) {
    if (!test(values)) return;
    const std::lock_guard<std::mutex> lock(mutex);
    found.push_back(static_cast<Row>(row));
  });
  if (found.empty()) throw InputError("The data changed while it was being read.");
  return found;
}

}  // namespace

RowMap unit_map(const double* row, std::size_t cols, Metric metric) {
  RowSummary summary;
  summary.low = summary.high = row[0];
  double sum = 0;
  for (std::size_t col = 0; col < cols; ++col) {
    summary.low = std::min(summary.low, row[col]);
    summary.high = std::max(summary.high, row[col]);
    sum += row[col] - row[0];
  }
  summary.mean = row[0] + sum / static_cast<double>(cols);
  RowMap map = rough_unit_map(summary, metric);
  if (map.gain == 0) return map;
  double squared = 0;
  for (std::size_t col = 0; col < cols; ++col) squared += map(row[col]) * map(row[col]);
  map.gain /= std::sqrt(squared);
  return map;
}

void reject_value(const Source& source, ValueLimit limit, Workers& workers) {
  const auto bad = [&](double value) { return !(std::abs(value) <= limit.limit); };
  const std::size_t cols = source.shape().cols;
  const auto any_bad = [&](const double* values) {
    return std::any_of(values, values + cols, bad);
  };
  const std::vector<Row> rows = find_rows(source, workers, any_bad);
  const std::size_t row = *std::min_element(rows.begin(), rows.end());
  std::size_t col = 0;
  while (!bad(source.at(row, col))) ++col;

  const double value = source.at(row, col);
  const auto error = [&](const std::string& fault) { return InputError(bad_row(row, fault, col)); };
  if (std::isnan(value)) throw error("NA or NaN. Remove or impute such values.");
  if (std::isinf(value)) throw error("infinite. Remove or replace such values.");
  if (std::abs(value) > kGreatestValue) {
    throw error("too large: the limit is 1e290. Rescale the data.");
  }
  throw error(std::string("too large: ") + limit.reason + ". Remove or replace such values.");
}

Scaling make_scaling(const Source& source, const SampleStatistics& sample_statistics,
                     DataStatistics statistics, Workers& workers) {
  statistics = {std::max(statistics.largest, sample_statistics.whole.largest),
                std::max(statistics.spread, sample_statistics.whole.spread)};
  const Metric metric = sample_statistics.metric;
  const bool gains = has_gain(metric);
  const double limit =
      gains ? std::clamp(sample_statistics.smallest_row * 1e250, 1e150, kGreatestValue)
            : kGreatestValue;
  if (!(statistics.largest <= limit)) {
    reject_value(
        source,
        {limit,
         "it is over 1e250 times the size of other rows, so their distances would underflow"},
        workers);
  }
  Scaling scaling{metric, static_cast<std::uint32_t>(source.shape().cols)};
  if (gains) scaling.gain = power_towards(statistics.largest, kMappedExponent);
  // Unit rows, and so their centre, have values within [-1, 1].
  const double spread = is_angular(metric) ? 2 : statistics.spread * scaling.gain;
  scaling.scale = power_towards(spread, kReducedExponent);
  return scaling;
}

SampleStatistics borrow_statistics(const SampleStatistics& stats, const Scaling& scaling) {
  SampleStatistics borrowed;
  borrowed.metric = stats.metric;
  borrowed.centre = stats.centre;
  borrowed.type = stats.type;
  // Rows of zeros have a gain of 1, as do metrics without one.
  if (scaling.gain != 1) borrowed.whole.largest = std::ldexp(1 / scaling.gain, kMappedExponent - 1);
  return borrowed;
}

void reject_directionless(const Source& source, Metric metric, Workers& workers) {
  const std::size_t cols = source.shape().cols;
  std::atomic<bool> only_nearly{false};
  const std::vector<Row> rows = find_rows(source, workers, [&](const double* values) {
    if (unit_map(values, cols, metric).gain != 0) return false;
    const double flat = metric == Metric::cosine ? 0 : values[0];
    if (std::any_of(values, values + cols, [&](double x) { return x != flat; })) only_nearly = true;
    return true;
  });
  const std::string complaint =
      std::string(metric == Metric::cosine ? "all zero, so the cosine distance is undefined."
                                           : "constant, so the correlation is undefined.") +
      " Remove such rows, or use another metric." +
      (only_nearly ? " A row within 1e-290 of that counts too: rescale the data." : "");
  throw InputError(BadRows{rows, complaint},
                   source.is_rounded() ? Cause::rounded_flat : Cause::other);
}

}  // namespace warpknn
