// A table of neighbours that the core allocates for its own use, where a GraphOutput only points to
// the caller's memory.
#pragma once

#include <cstddef>
#include <vector>

#include "core/base/buffer.h"
#include "core/base/neighbours.h"

namespace warpknn {

/// Has `shape.cols` neighbours for each of `shape.rows` queries, once `output()` has been filled.
class OwnedResult {
 public:
  explicit OwnedResult(Shape shape)
      : shape_(shape), idx_(shape.rows * shape.cols), dist_(idx_.size()) {}

  Shape shape() const { return shape_; }
  GraphOutput output() { return {idx_.data(), dist_.data(), shape_.cols, false}; }

  /// The neighbour's row counts from 0. A search that could not complete an answer leaves
  /// `Neighbour::none().row` in its last column.
  Neighbour at(std::size_t query, std::size_t col) const {
    const std::size_t entry = col * shape_.rows + query;
    return {dist_[entry], static_cast<Row>(idx_[entry] - 1)};
  }

  /// One query's answer, with each row replaced by `numbers[row]` unless that is null.
  std::vector<Neighbour> row(std::size_t query, const Row* numbers) const {
    std::vector<Neighbour> answer(shape_.cols);
    for (std::size_t col = 0; col < shape_.cols; ++col) {
      answer[col] = at(query, col);
      if (numbers != nullptr) answer[col].row = numbers[answer[col].row];
    }
    return answer;
  }

 private:
  Shape shape_;
  Buffer<int> idx_;
  Buffer<double> dist_;
};

}  // namespace warpknn
