// Sparse sources, which store only the values that are not zero, and loops over the non-zero values
// of any source. A value's *place* is its number along its line: its column in a row, or its row in
// a column.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/base/buffer.h"
#include "core/base/loops.h"
#include "core/base/workers.h"
#include "core/data/source.h"

namespace warpknn {

/// The arrays of a matrix in compressed sparse row or column form. It owns `starts`, and only
/// points to the others. If neither `floats` nor `doubles` is set, every stored value is 1.
struct Compressed {
  /// Line i has the entries from `starts[i]` up to `starts[i + 1]`.
  std::vector<std::size_t> starts;
  const std::uint32_t* places = nullptr;
  const float* floats = nullptr;
  const double* doubles = nullptr;

  double value(std::size_t entry) const {
    if (doubles != nullptr) return doubles[entry];
    return floats != nullptr ? floats[entry] : 1;
  }

  /// The first entry of the line at or after `place`, or else the line's end.
  std::size_t seek(std::size_t line, std::size_t place) const {
    std::size_t first = starts[line];
    std::size_t count = starts[line + 1] - first;
    if (place == 0 || count == 0) return first;
    // This binary search has no branches, which would be mispredicted at every other step.
    for (; count > 1; count -= count / 2)
      first += places[first + count / 2] < place ? count / 2 : 0;
    return first + (places[first] < place ? 1 : 0);
  }
};

class SparseSource : public Source {
 public:
  /// `lines.starts` ascend, and lie within the other arrays.
  SparseSource(Compressed lines, Shape shape, Layout layout);

  Shape shape() const override { return shape_; }
  Layout layout() const override { return layout_; }
  const double* read(Run run, double* scratch) const override;
  bool is_sparse() const override { return true; }
  std::size_t most_nonzeros(std::size_t line) const override {
    return lines_.starts[line + 1] - lines_.starts[line];
  }
  void nonzeros(Run run, std::vector<Nonzero>& out) const override;

  bool has_row_views() const override { return layout_ == Layout::by_row; }
  RowView row_view(std::size_t row) const override;

  const Compressed& compressed() const { return lines_; }

  /// Whether the places of each line ascend and lie within it, which every other call assumes.
  bool is_well_formed(Workers& workers) const;

 private:
  Compressed lines_;
  Shape shape_;
  Layout layout_;
};

/// Whether the places of a sparse line ascend, and lie below `length`.
bool has_ordered_places(RowView line, std::size_t length);

/// The mean number of stored values in a row, rounded up, or nothing for a dense source. This is
/// the figure that `Workload::nonzeros` takes.
std::optional<std::size_t> mean_nonzeros(const Source& source);

/// Calls `visit(row, col, value)` for each value of `rows` that is not zero, with a row's columns
/// in order. The source may be dense.
template <typename Visit>
void visit_nonzeros(const Source& source, Range rows, Visit visit) {
  const bool by_row = source.layout() == Layout::by_row;
  const Range cols{0, static_cast<std::uint32_t>(source.shape().cols)};
  const Range lines = by_row ? rows : cols;
  const Range along = by_row ? cols : rows;
  std::vector<Nonzero> stored;
  std::vector<double> scratch(source.is_sparse() ? 0 : along.size());
  for (std::uint32_t line = lines.begin; line < lines.end; ++line) {
    const auto offer = [&](std::uint32_t place, double value) {
      if (value != 0) visit(by_row ? line : place, by_row ? place : line, value);
    };
    const Run run{line, along.begin, along.size()};
    if (source.is_sparse()) {
      source.nonzeros(run, stored);
      for (const Nonzero& one : stored) offer(one.place, one.value);
    } else {
      const double* values = source.read(run, scratch.data());
      for (std::uint32_t i = 0; i < along.size(); ++i) offer(along.begin + i, values[i]);
    }
  }
}

/// How many rows to give `visit_nonzeros` at once.
std::size_t visited_rows(const Source& source);

/// `visit_nonzeros` for every row, from several threads. One row's calls all come from one thread.
template <typename Visit>
void for_each_nonzero(const Source& source, Workers& workers, Visit visit) {
  for_each_chunk({source.shape().rows, visited_rows(source)}, workers,
                 [&](Row first, Row end, unsigned) {
                   visit_nonzeros(source, {first, end}, visit);
                 });
}

/// What must be known about a source before its rows can be compressed.
struct RowCensus {
  /// Where each row would start, as in `Compressed::starts`.
  std::vector<std::size_t> starts;
  /// The narrowest type that holds every value exactly.
  ValueType type = ValueType::float32;
};

RowCensus count_nonzeros(const Source& source, Workers& workers);

/// Writes the columns and the values of each row from its entry in `starts` on.
template <typename T>
void compress_rows(const Source& source, std::vector<std::size_t> starts, std::uint32_t* places,
                   T* values, Workers& workers) {
  for_each_nonzero(source, workers, [&](Row row, std::uint32_t col, double value) {
    const std::size_t entry = starts[row]++;
    places[entry] = col;
    values[entry] = static_cast<T>(value);
  });
}

/// A copy of any source as compressed rows. It holds floats if that changes no value.
class SparseCopy {
 public:
  SparseCopy(const Source& source, Workers& workers);

  const SparseSource& rows() const { return *rows_; }

 private:
  Buffer<std::uint32_t> places_;
  Buffer<float> floats_;
  Buffer<double> doubles_;
  std::optional<SparseSource> rows_;
};

/// Makes the rows of a sparse source quick to read, by copying it if it is stored by column. Any
/// other source is passed through as it is.
class SparseByRow {
 public:
  /// `source` must outlive this.
  SparseByRow(const Source& source, Workers& workers) : source_(source) {
    if (source.is_sparse() && source.layout() == Layout::by_column) copy_.emplace(source, workers);
  }

  const Source& source() const { return copy_ ? copy_->rows() : source_; }

 private:
  const Source& source_;
  std::optional<SparseCopy> copy_;
};

}  // namespace warpknn
