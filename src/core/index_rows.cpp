#include "core/index_rows.h"

#include <algorithm>
#include <atomic>
#include <cfloat>
#include <cmath>

#include "core/errors.h"
#include "core/narrow.h"
#include "core/recall.h"
#include "core/rows.h"
#include "core/search_routes.h"

namespace warpknn {
namespace {

/// A row whose largest value is below this loses digits, in float, to underflow.
constexpr double kLeastFloatRow = 1e-30;
/// Single precision is chosen if it moves these neighbours of these rows by less than this.
constexpr std::size_t kSampledRows = 128;
constexpr std::size_t kSampledNeighbours = 6;
constexpr double kHarmless = 1e-5;

struct Narrowing {
  bool lossless;
  /// The first row, from 1, that is finite but outside the range of float; or 0.
  std::size_t out_of_range;
};

Narrowing write_floats(const IndexCall& call, float* out) {
  const std::size_t cols = call.data.shape().cols;
  std::atomic<bool> lossless{true};
  std::atomic<std::size_t> first{SIZE_MAX};
  for_each_row(call.data, call.workers, [&](std::size_t row, const double* values) {
    if (narrow(values, out + row * cols, cols)) return;
    if (lossless) lossless = false;
    double largest = 0;
    for (std::size_t col = 0; col < cols; ++col) largest = std::max(largest, std::abs(values[col]));
    if (largest == 0 || std::isinf(largest) || (largest >= kLeastFloatRow && largest <= FLT_MAX))
      return;
    for (std::size_t seen = first; row < seen && !first.compare_exchange_weak(seen, row);) {
    }
  });
  return {lossless, first + 1};
}

void write_doubles(const Source& data, Workers& workers, double* out) {
  const std::size_t cols = data.shape().cols;
  for_each_row(data, workers, [&](std::size_t row, const double* values) {
    std::copy_n(values, cols, out + row * cols);
  });
}

void require_range(Narrowing narrowing) {
  if (narrowing.out_of_range == 0) return;
  throw InputError("Row " + std::to_string(narrowing.out_of_range) +
                   " is too large or too small for single precision, which holds rows from 1e-30 "
                   "to 3.4e38. Build the index with precision = \"double\".");
}

/// The Euclidean distance between two mapped rows of floats, or for cosine and correlation the
/// metric's. NaN if rounding has left a row with no direction.
double rounded_distance(const IndexRows& rows, Metric metric, Row a, Row b) {
  const std::size_t cols = rows.shape().cols;
  std::vector<double> scratch(2 * cols);
  const double* x = rows.row(a, scratch.data());
  const double* y = rows.row(b, scratch.data() + cols);
  const bool euclidean = metric == Metric::euclidean;
  const RowMap map_x = euclidean ? RowMap{} : unit_map(x, cols, metric);
  const RowMap map_y = euclidean ? RowMap{} : unit_map(y, cols, metric);
  if (map_x.gain == 0 || map_y.gain == 0) return NAN;
  double squared = 0;
  for (std::size_t col = 0; col < cols; ++col)
    squared += std::pow(map_x(x[col]) - map_y(y[col]), 2);
  return Frame{metric, 1, 1}.distance(squared);
}

/// Compares the distances from a sample of rows to their true neighbours, before and after.
bool rounding_is_harmless(Backend& backend, Metric metric, const IndexCall& call,
                          const IndexRows& rounded) {
  // Products rank as Euclidean distances do, and their relative change has no bound near zero.
  if (metric == Metric::inner_product) metric = Metric::euclidean;
  const Shape shape = call.data.shape();
  const std::vector<Row> sample = draw_sample(kSampledRows, shape.rows, 0);
  std::vector<double> values(sample.size() * shape.cols);
  call.workers.for_each(sample.size(), [&](std::size_t i, unsigned /*worker*/) {
    for (std::size_t col = 0; col < shape.cols; ++col)
      values[i * shape.cols + col] = call.data.at(sample[i], col);
  });

  const std::size_t k = std::min(kSampledNeighbours, shape.rows);
  Found found({sample.size(), k});
  SearchRequest exact;
  exact.method = SearchMethod::exact;
  Searcher(backend, {call.data, metric, sample.size()}, call.workers)
      .search({IndexRows(values.data(), {sample.size(), shape.cols}), exact, found.output(),
               call.workers});

  const double floor = metric == Metric::euclidean ? 0 : 1e-20;
  for (std::size_t i = 0; i < sample.size(); ++i) {
    for (std::size_t col = 0; col < k; ++col) {
      const Neighbour truth = found.at(i, col);
      const double moved =
          std::abs(rounded_distance(rounded, metric, sample[i], truth.row) - truth.distance);
      if (!(moved <= kHarmless * truth.distance + floor)) return false;
    }
  }
  return true;
}

/// Throws what loading would, but with the rows' own numbers.
void check_rows(const IndexRows& rows, Metric metric, Workers& workers) {
  const std::size_t cols = rows.shape().cols;
  const bool angular = metric == Metric::cosine || metric == Metric::correlation;
  std::atomic<bool> bad_value{false};
  std::atomic<bool> directionless{false};
  for_each_row(rows, workers, [&](std::size_t /*row*/, const double* values) {
    if (!std::all_of(values, values + cols,
                     [](double x) { return std::abs(x) <= kGreatestValue; })) {
      bad_value = true;
    } else if (angular && unit_map(values, cols, metric).gain == 0) {
      directionless = true;
    }
  });
  if (bad_value) reject_value(rows, {kGreatestValue, ""}, workers);
  if (directionless) reject_directionless(rows, metric, workers);
}

void copy_values(const float* from, std::size_t count, float* to, Workers& workers) {
  constexpr std::size_t kStep = std::size_t{1} << 20;
  workers.for_each(ceil_div(count, kStep), [&](std::size_t item, unsigned /*worker*/) {
    std::copy_n(from + item * kStep, std::min(kStep, count - item * kStep), to + item * kStep);
  });
}

}  // namespace

IndexRows store_rows(Backend& backend, const IndexRequest& request, const IndexCall& call) {
  const Shape shape = call.data.shape();
  if (request.precision != Precision::full) {
    float* floats = call.storage.floats(shape.rows * shape.cols);
    IndexRows rows(floats, shape);
    const Narrowing narrowing = write_floats(call, floats);
    if (request.precision == Precision::single) require_range(narrowing);
    if (request.precision == Precision::single || narrowing.lossless ||
        (narrowing.out_of_range == 0 &&
         rounding_is_harmless(backend, request.metric, call, rows))) {
      return rows;
    }
  }
  double* doubles = call.storage.doubles(shape.rows * shape.cols);
  write_doubles(call.data, call.workers, doubles);
  return {doubles, shape};
}

IndexRows append_rows(Backend& backend, const Index& old, const IndexCall& call) {
  const Shape added = call.data.shape();
  const Shape shape{old.rows.shape().rows + added.rows, added.cols};
  const std::size_t kept = old.rows.shape().rows * shape.cols;
  if (old.rows.is_single()) {
    float* floats = call.storage.floats(shape.rows * shape.cols);
    const Narrowing narrowing = write_floats(call, floats + kept);
    require_range(narrowing);
    if (narrowing.lossless ||
        rounding_is_harmless(backend, old.metric, call, {floats + kept, added})) {
      check_rows({floats + kept, added}, old.metric, call.workers);
      copy_values(old.rows.row_major().floats, kept, floats, call.workers);
      return {floats, shape};
    }
  }
  double* doubles = call.storage.doubles(shape.rows * shape.cols);
  write_doubles(call.data, call.workers, doubles + kept);
  check_rows({doubles + kept, added}, old.metric, call.workers);
  write_doubles(old.rows, call.workers, doubles);
  return {doubles, shape};
}

}  // namespace warpknn
