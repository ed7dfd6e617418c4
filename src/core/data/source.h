// Source is the one interface through which the core reads data, whether that is a matrix, a data
// frame, a sparse matrix, a file or the rows of an index.
//
// A source is cheap to read in one direction, its Layout. A *line* is a column of a source that is
// stored by column, and a row of one that is stored by row. Reading does not check the values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/base/types.h"

namespace warpknn {

/// The direction in which a source is stored, and so is cheap to read.
enum class Layout { by_column, by_row };

/// `count` consecutive values of one line, starting at its value number `first`.
struct Run {
  std::size_t line = 0;
  std::size_t first = 0;
  std::size_t count = 0;
};

/// One value of a sparse line, and its number along that line.
struct Nonzero {
  std::uint32_t place = 0;
  double value = 0;
};

/// One row, in the memory where its source keeps it.
struct RowView {
  /// At most one is set. If neither is, the row is sparse and each of its values is 1.
  const float* floats = nullptr;
  const double* doubles = nullptr;
  std::size_t count = 0;
  /// For a sparse row: the column of each value, ascending.
  const std::uint32_t* places = nullptr;
  /// For a dense row: how many values follow it in the same array, and so may be read.
  std::size_t following = 0;

  double value(std::size_t entry) const {
    if (doubles != nullptr) return doubles[entry];
    return floats != nullptr ? floats[entry] : 1;
  }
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

  /// Whether each row lies together in memory, which spares a reader a conversion or a copy.
  virtual bool has_row_views() const { return false; }

  /// Needs `has_row_views()`. Takes constant time, and gives every row in the same type.
  virtual RowView row_view(std::size_t /*row*/) const { return {}; }

  /// Whether the values are the user's rounded to float, which messages about them should say.
  virtual bool is_rounded() const { return false; }

  /// Whether the source stores only some values, and has zeros elsewhere. The next two calls are
  /// for such a source alone.
  virtual bool is_sparse() const { return false; }

  /// An upper bound on the number of values that `nonzeros` gives for the whole line. Takes
  /// constant time.
  virtual std::size_t most_nonzeros(std::size_t /*line*/) const { return 0; }

  /// Replaces `out` by the stored values of the run, in order. Some of them may be zero.
  virtual void nonzeros(Run /*run*/, std::vector<Nonzero>& /*out*/) const {}

  std::size_t lines() const { return layout() == Layout::by_row ? shape().rows : shape().cols; }
  std::size_t line_length() const {
    return layout() == Layout::by_row ? shape().cols : shape().rows;
  }

  /// Returns one whole row, in the source or in `scratch` as `read` does. It is slow if the source
  /// is stored by column.
  virtual const double* row(std::size_t number, double* scratch) const {
    const std::size_t cols = shape().cols;
    if (layout() == Layout::by_row) return read({number, 0, cols}, scratch);
    for (std::size_t col = 0; col < cols; ++col) scratch[col] = at(number, col);
    return scratch;
  }

  /// One value. Slow: for samples and error messages.
  double at(std::size_t row, std::size_t col) const {
    double scratch = 0;
    return *read(layout() == Layout::by_column ? Run{col, row, 1} : Run{row, col, 1}, &scratch);
  }
};

}  // namespace warpknn
