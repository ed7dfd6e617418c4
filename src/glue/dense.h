// Sources for R's dense containers: matrices, data frames and the Matrix package's triangles. All
// are views, so the container must outlive its source.
//
// A line is a run of values that lie together in memory: one observation if the layout is `by_row`,
// and otherwise one variable.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "core/data/source.h"
#include "glue/values.h"

namespace warpknn::r {

/// The shape and the layout of a source.
struct Arrangement {
  Shape shape;
  Layout layout;

  /// The same shape in the other layout, for a container that is stored row by row, unlike R's.
  Arrangement turned() const {
    return {shape, layout == Layout::by_row ? Layout::by_column : Layout::by_row};
  }

  std::size_t line_length() const { return layout == Layout::by_row ? shape.cols : shape.rows; }
};

/// A container that R stores column by column. Each of its columns is one line.
class ColumnMajorSource : public Source {
 public:
  explicit ColumnMajorSource(Arrangement arrangement) : arrangement_(arrangement) {}

  Shape shape() const final { return arrangement_.shape; }
  Layout layout() const final { return arrangement_.layout; }

 private:
  Arrangement arrangement_;
};

class MatrixSource final : public ColumnMajorSource {
 public:
  /// A single row is contiguous in either layout. Calling it `by_row` lets it be read in one step.
  MatrixSource(Arrangement table, Values values)
      : ColumnMajorSource({table.shape, table.shape.rows == 1 ? Layout::by_row : table.layout}),
        values_(values),
        length_(line_length()) {}

  const double* read(Run run, double* scratch) const override {
    return values_.read(run.line * length_ + run.first, run.count, scratch);
  }

  const double* row(std::size_t number, double* scratch) const override {
    if (layout() == Layout::by_row || values_.encoding != Encoding::float64)
      return Source::row(number, scratch);
    const double* const first = static_cast<const double*>(values_.data) + number;
    for (std::size_t col = 0; col < shape().cols; ++col) scratch[col] = first[col * length_];
    return scratch;
  }

  bool has_row_views() const override {
    return layout() == Layout::by_row && values_.encoding == Encoding::float32;
  }

  RowView row_view(std::size_t number) const override {
    return {static_cast<const float*>(values_.data) + number * length_, nullptr, length_, nullptr,
            (shape().rows - 1 - number) * length_};
  }

 private:
  Values values_;
  std::size_t length_;
};

class DataFrameSource final : public ColumnMajorSource {
 public:
  DataFrameSource(Arrangement arrangement, std::vector<Values> columns)
      : ColumnMajorSource(arrangement), columns_(std::move(columns)) {}

  const double* read(Run run, double* scratch) const override {
    return columns_[run.line].read(run.first, run.count, scratch);
  }

 private:
  std::vector<Values> columns_;
};

/// A symmetric or triangular matrix, of which only one triangle counts.
class TriangleSource final : public ColumnMajorSource {
 public:
  struct Form {
    bool upper;
    bool packed;     ///< the other triangle takes no room
    bool symmetric;  ///< or else the other triangle is zero
    bool unit;       ///< the diagonal is 1, whatever is stored
  };

  TriangleSource(Arrangement arrangement, Values values, Form form)
      : ColumnMajorSource(arrangement), values_(values), size_(shape().rows), form_(form) {}

  const double* read(Run run, double* scratch) const override {
    for (std::size_t i = 0; i < run.count; ++i) scratch[i] = entry(run.first + i, run.line);
    return scratch;
  }

 private:
  double entry(std::size_t i, std::size_t j) const {
    if (i == j && form_.unit) return 1;
    if (form_.upper ? i > j : i < j) {
      if (!form_.symmetric) return 0;
      std::swap(i, j);
    }
    const std::size_t packed_start = form_.upper ? j * (j + 1) / 2 : j * (2 * size_ - j - 1) / 2;
    double scratch = 0;
    return *values_.read((form_.packed ? packed_start : j * size_) + i, 1, &scratch);
  }

  Values values_;
  std::size_t size_;
  Form form_;
};

}  // namespace warpknn::r
