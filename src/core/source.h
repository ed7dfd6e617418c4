// The one interface through which every input is read.
#pragma once

#include <cstddef>

#include "core/types.h"

namespace warpknn {

/// Which way a source is cheap to read. A "line" is a column or a row accordingly.
enum class Layout { by_column, by_row };

/// `count` consecutive values of one line, starting at its value number `first`.
struct Run {
  std::size_t line = 0;
  std::size_t first = 0;
  std::size_t count = 0;
};

/// A whole source as one row-major array. At most one pointer is set.
struct RowMajor {
  const float* floats = nullptr;
  const double* doubles = nullptr;
};

/// A read-only table with one observation a row. Any thread may read it at any time.
class Source {
 public:
  virtual ~Source() = default;

  virtual Shape shape() const = 0;
  virtual Layout layout() const = 0;

  /// Returns the run as doubles, with NaN for a missing value. The result points into the source
  /// where that holds doubles, and otherwise into `scratch`, which has room for `run.count`.
  virtual const double* read(Run run, double* scratch) const = 0;

  /// The values in place, if they lie so, which spares a reader a conversion or a copy.
  virtual RowMajor row_major() const { return {}; }

  /// Whether the values are the user's rounded to float, which messages about them should say.
  virtual bool is_rounded() const { return false; }

  /// One whole row, as `read` would give it. Slow if the layout is by column.
  const double* row(std::size_t row, double* scratch) const {
    const std::size_t cols = shape().cols;
    if (layout() == Layout::by_row) return read({row, 0, cols}, scratch);
    for (std::size_t col = 0; col < cols; ++col) scratch[col] = at(row, col);
    return scratch;
  }

  /// One value. Slow: for samples and error messages.
  double at(std::size_t row, std::size_t col) const {
    double scratch = 0;
    return *read(layout() == Layout::by_column ? Run{col, row, 1} : Run{row, col, 1}, &scratch);
  }
};

}  // namespace warpknn
