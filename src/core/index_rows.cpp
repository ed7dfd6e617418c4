#include "core/index_rows.h"

#include <algorithm>
#include <atomic>
#include <cfloat>
#include <cmath>
#include <functional>

#include "core/errors.h"
#include "core/loops.h"
#include "core/narrow.h"
#include "core/rows.h"

namespace warpknn {
namespace {

/// A row whose largest value is below this loses digits, in float, to underflow.
constexpr double kLeastFloatRow = 1e-30;

struct Narrowing {
  bool lossless;
  /// The first row, from 1, that is finite but outside the range of float; or 0.
  std::size_t out_of_range;
};

bool is_out_of_range(double largest) {
  return largest != 0 && !std::isinf(largest) && (largest < kLeastFloatRow || largest > FLT_MAX);
}

/// The rows of a new index in the caller's storage: any old ones, and then the call's data.
class Layup {
 public:
  /// The index is sparse if its first rows are.
  Layup(const IndexRows* old, const IndexCall& call)
      : old_(old),
        call_(call),
        added_(call.data.shape()),
        first_(old != nullptr ? old->shape().rows : 0),
        sparse_(old != nullptr ? old->is_sparse() : call.data.is_sparse()) {
    if (sparse_) place_sparse_rows();
  }

  /// The number of values to make room for.
  std::size_t size() const { return start(first_ + added_.rows); }

  Narrowing write_added(float* values) const {
    return sparse_ ? narrow_sparse(values) : narrow_dense(values + start(first_));
  }

  void write_added(double* values) const {
    if (sparse_) return compress_rows(call_.data, starts_from(first_), columns_, values, workers());
    for_each_row(call_.data, workers(), [&](std::size_t row, const double* from) {
      std::copy_n(from, added_.cols, values + start(first_ + row));
    });
  }

  template <typename T>
  void write_old(T* values) const {
    const RowMajor from = old_->row_major();
    const float* floats = sparse_ ? from.compressed->floats : from.floats;
    if (floats != nullptr) return copy_old(floats, values);
    copy_old(sparse_ ? from.compressed->doubles : from.doubles, values);
  }

  template <typename T>
  IndexRows all_rows(const T* values) const {
    return rows_from(0, values);
  }

  template <typename T>
  IndexRows added_rows(const T* values) const {
    return rows_from(first_, values);
  }

 private:
  Workers& workers() const { return call_.workers; }
  std::size_t start(std::size_t row) const { return sparse_ ? starts_[row] : row * added_.cols; }

  std::vector<std::size_t> starts_from(std::size_t row) const {
    return {starts_.data() + row, starts_.data() + starts_.size()};
  }

  template <typename T>
  IndexRows rows_from(std::size_t row, const T* values) const {
    const Shape shape{first_ + added_.rows - row, added_.cols};
    if (sparse_) return {values, {starts_from(row), columns_}, shape};
    return {values + start(row), shape};
  }

  void place_sparse_rows() {
    const RowCensus census = count_nonzeros(call_.data, workers());
    fits_float_ = census.fits_float;
    if (old_ != nullptr) starts_ = old_->row_major().compressed->starts;
    const std::size_t kept = starts_.back();
    for (std::size_t row = 1; row <= added_.rows; ++row)
      starts_.push_back(kept + census.starts[row]);
    std::uint32_t* counts = call_.storage.counts(starts_.size() - 1);
    std::transform(starts_.begin() + 1, starts_.end(), starts_.begin(), counts, std::minus<>());
    columns_ = call_.storage.columns(size());
    if (old_ != nullptr) copy_old(old_->row_major().compressed->places, columns_);
  }

  template <typename From, typename To>
  void copy_old(const From* from, To* to) const {
    copy_in_parallel(from, start(first_), to, workers());
  }

  Narrowing narrow_dense(float* out) const {
    const std::size_t cols = added_.cols;
    std::atomic<bool> lossless{true};
    std::atomic<std::size_t> first{SIZE_MAX};
    for_each_row(call_.data, workers(), [&](std::size_t row, const double* values) {
      if (narrow(values, out + row * cols, cols)) return;
      if (lossless) lossless = false;
      double largest = 0;
      for (std::size_t col = 0; col < cols; ++col)
        largest = std::max(largest, std::abs(values[col]));
      if (!is_out_of_range(largest)) return;
      for (std::size_t seen = first; row < seen && !first.compare_exchange_weak(seen, row);) {
      }
    });
    return {lossless, first + 1};
  }

  Narrowing narrow_sparse(float* values) const {
    compress_rows(call_.data, starts_from(first_), columns_, values, workers());
    if (fits_float_) return {true, 0};
    std::vector<double> largest(added_.rows);
    for_each_nonzero(call_.data, workers(), [&](Row row, std::uint32_t /*col*/, double value) {
      largest[row] = std::max(largest[row], std::abs(value));
    });
    const std::size_t row =
        std::find_if(largest.begin(), largest.end(), is_out_of_range) - largest.begin();
    return {false, row < added_.rows ? row + 1 : 0};
  }

  const IndexRows* old_;
  const IndexCall& call_;
  Shape added_;
  /// The number of the first added row.
  std::size_t first_;
  bool sparse_;
  /// The rest is for sparse rows.
  std::vector<std::size_t> starts_{0};
  std::uint32_t* columns_ = nullptr;
  bool fits_float_ = false;
};

void require_range(Narrowing narrowing) {
  if (narrowing.out_of_range == 0) return;
  throw InputError("Row " + std::to_string(narrowing.out_of_range) +
                   " is too large or too small for single precision, which holds rows from 1e-30 "
                   "to 3.4e38. Build the index with precision = \"double\".");
}

/// Throws what loading would, but with the rows' own numbers.
void check_rows(const IndexRows& rows, Metric metric, Workers& workers) {
  const std::size_t cols = rows.shape().cols;
  std::atomic<bool> bad_value{false};
  std::atomic<bool> directionless{false};
  for_each_row(rows, workers, [&](std::size_t /*row*/, const double* values) {
    if (!std::all_of(values, values + cols,
                     [](double x) { return std::abs(x) <= kGreatestValue; })) {
      bad_value = true;
    } else if (is_angular(metric) && unit_map(values, cols, metric).gain == 0) {
      directionless = true;
    }
  });
  if (bad_value) reject_value(rows, {kGreatestValue, ""}, workers);
  if (directionless) reject_directionless(rows, metric, workers);
}

}  // namespace

IndexRows store_rows(const IndexRequest& request, const IndexCall& call) {
  const Layup layup(nullptr, call);
  if (request.precision != Precision::full) {
    float* floats = call.storage.floats(layup.size());
    IndexRows rows = layup.all_rows(floats);
    const Narrowing narrowing = layup.write_added(floats);
    if (request.precision == Precision::single) require_range(narrowing);
    if (request.precision == Precision::single || narrowing.lossless) return rows;
  }
  double* doubles = call.storage.doubles(layup.size());
  layup.write_added(doubles);
  return layup.all_rows(doubles);
}

IndexRows append_rows(const Index& old, const IndexCall& call) {
  const Layup layup(&old.rows, call);
  const auto complete = [&](auto* values) {
    check_rows(layup.added_rows(values), old.metric, call.workers);
    layup.write_old(values);
    return layup.all_rows(values);
  };
  if (old.rows.is_single()) {
    float* floats = call.storage.floats(layup.size());
    if (layup.write_added(floats).lossless) return complete(floats);
  }
  double* doubles = call.storage.doubles(layup.size());
  layup.write_added(doubles);
  return complete(doubles);
}

}  // namespace warpknn
