#include "r_source.h"

#include <Eigen/Core>
#include <cstddef>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "core/errors.h"
#include "r_errors.h"

namespace warpknn::r {
namespace {

/// The memory of a double, integer or logical vector. R stores the last two alike.
class Values {
 public:
  explicit Values(SEXP vector)
      : data_(read_only_data(vector)), is_double_(TYPEOF(vector) == REALSXP) {}

  /// As `Source::read`, for the `count` values from number `first`.
  const double* read(std::size_t first, std::size_t count, double* scratch) const {
    if (is_double_) return static_cast<const double*>(data_) + first;
    const auto size = static_cast<Eigen::Index>(count);
    const Eigen::Map<const Eigen::ArrayXi> integers(static_cast<const int*>(data_) + first, size);
    Eigen::Map<Eigen::ArrayXd> doubles(scratch, size);
    // A vectorised conversion and minimum are much faster than a test of each value.
    doubles = integers.cast<double>();
    if (count > 0 && integers.minCoeff() == kMissing) {
      doubles = (integers == kMissing).select(std::numeric_limits<double>::quiet_NaN(), doubles);
    }
    return scratch;
  }

 private:
  /// NA_INTEGER, which R declares as a variable.
  static constexpr int kMissing = std::numeric_limits<int>::min();

  const void* data_;
  bool is_double_;
};

/// A container that R stores column by column. Each of its columns is one line.
class ColumnMajorSource : public Source {
 public:
  explicit ColumnMajorSource(const Rcpp::List& description)
      : shape_{Rcpp::as<std::size_t>(description["rows"]),
               Rcpp::as<std::size_t>(description["cols"])},
        layout_(Rcpp::as<bool>(description["transposed"]) ? Layout::by_row : Layout::by_column) {}

  Shape shape() const final { return shape_; }
  Layout layout() const override { return layout_; }

 protected:
  std::size_t line_length() const {
    return layout() == Layout::by_column ? shape_.rows : shape_.cols;
  }

 private:
  Shape shape_;
  Layout layout_;
};

class MatrixSource final : public ColumnMajorSource {
 public:
  MatrixSource(const Rcpp::List& description, SEXP matrix)
      : ColumnMajorSource(description), values_(matrix) {
    // A class may report a length other than that of its storage.
    if (static_cast<std::size_t>(Rf_xlength(matrix)) != shape().rows * shape().cols) {
      throw InputError("It does not store one number per value. Convert it to a plain matrix.");
    }
  }

  /// A single query lies in one piece either way, and is then read in one step.
  Layout layout() const override {
    return shape().rows == 1 ? Layout::by_row : ColumnMajorSource::layout();
  }

  const double* read(Run run, double* scratch) const override {
    return values_.read(run.line * line_length() + run.first, run.count, scratch);
  }

 private:
  Values values_;
};

class DataFrameSource final : public ColumnMajorSource {
 public:
  DataFrameSource(const Rcpp::List& description, SEXP frame) : ColumnMajorSource(description) {
    for (R_xlen_t i = 0; i < Rf_xlength(frame); ++i) {
      const SEXP column = VECTOR_ELT(frame, i);
      if (static_cast<std::size_t>(Rf_xlength(column)) != line_length()) {
        throw InputError("Column " + std::to_string(i + 1) + " stores " +
                         with_commas(Rf_xlength(column)) + " values, but the data frame has " +
                         with_commas(line_length()) + " rows. Rebuild it from plain vectors.");
      }
      columns_.emplace_back(column);
    }
  }

  const double* read(Run run, double* scratch) const override {
    return columns_[run.line].read(run.first, run.count, scratch);
  }

 private:
  std::vector<Values> columns_;
};

/// Another source with its columns in a new order.
class Reordered final : public Source {
 public:
  /// `columns` is an integer vector of the source's column numbers, from 1.
  Reordered(std::unique_ptr<Source> source, SEXP columns)
      : source_(std::move(source)), columns_(static_cast<const int*>(read_only_data(columns))) {}

  Shape shape() const override { return source_->shape(); }
  Layout layout() const override { return source_->layout(); }

  const double* read(Run run, double* scratch) const override {
    if (layout() == Layout::by_column) {
      return source_->read({column(run.line), run.first, run.count}, scratch);
    }
    for (std::size_t i = 0; i < run.count; ++i) {
      scratch[i] = source_->at(run.line, column(run.first + i));
    }
    return scratch;
  }

 private:
  std::size_t column(std::size_t position) const { return columns_[position] - 1; }

  std::unique_ptr<Source> source_;
  const int* columns_;
};

std::unique_ptr<Source> open_container(const Rcpp::List& description) {
  const SEXP values = description["values"];
  if (TYPEOF(values) == VECSXP) return std::make_unique<DataFrameSource>(description, values);
  return std::make_unique<MatrixSource>(description, values);
}

}  // namespace

std::unique_ptr<Source> open_source(const Rcpp::List& description) {
  const SEXP order = description["order"];
  if (Rf_isNull(order)) return open_container(description);
  return std::make_unique<Reordered>(open_container(description), order);
}

}  // namespace warpknn::r
