// A matrix of reduced rows that are written out in memory, as k-means centres and dense queries
// are. A Dataset, by contrast, computes its reduced rows as they are read.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "core/base/buffer.h"
#include "cpu/simd/kernels.h"

namespace warpknn::cpu {

/// Write each row through `operator[]` and then call `measure` on it, before it is scored.
class Points {
 public:
  explicit Points(Shape shape, Norm norm = Norm::l2)
      : values_(shape.rows * shape.cols + kMaxLanes),
        origin_(shape.cols + kMaxLanes),
        norms_(shape.rows) {
    std::fill_n(&values_[shape.rows * shape.cols], kMaxLanes, 0.0F);
    table_.floats = values_.data();
    table_.cols = shape.cols;
    table_.norm = norm;
    table_.float_reduction.centre = origin_.data();
    table_.norms = norms_.data();
  }
  Points(const Points&) = delete;
  Points& operator=(const Points&) = delete;

  std::size_t size() const { return norms_.size(); }
  const Table& table() const { return table_; }

  Span<float> operator[](Row row) { return {&values_[row * table_.cols], table_.cols}; }

  /// Records the row's squared norm, and returns it. Unlike the kernels it does not read past the
  /// end of the row, so other threads may write other rows meanwhile.
  float measure(Row row) {
    double squared = 0;
    for (const float value : (*this)[row]) squared += double{value} * value;
    return norms_[row] = static_cast<float>(squared);
  }

  /// Moves row `order[i]` to row i, in place.
  void reorder(std::vector<Row> order) {
    for (Row start = 0; start < size(); ++start) {
      Row row = start;
      while (order[row] != start) {
        const Row next = std::exchange(order[row], row);
        std::swap_ranges((*this)[row].begin(), (*this)[row].end(), (*this)[next].begin());
        std::swap(norms_[row], norms_[next]);
        row = next;
      }
      order[row] = row;
    }
  }

 private:
  Buffer<float> values_;
  std::vector<float> origin_;
  std::vector<float> norms_;
  Table table_;
};

}  // namespace warpknn::cpu
