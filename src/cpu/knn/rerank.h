// From candidates to neighbours: distances in double.
#pragma once

#include <cstddef>
#include <vector>

#include "core/base/buffer.h"
#include "core/base/neighbours.h"
#include "cpu/data/dataset.h"

namespace warpknn::cpu {

/// One thread's means of measuring from a query to other rows.
class Ruler {
 public:
  explicit Ruler(const Dataset& data) : data_(&data) {}

  /// The squared distances between mapped rows. Valid until the next call.
  const double* squared(const double* query, Rows rows);

  /// The same, but only to the digits that steer a walk.
  const double* roughly_squared(const double* query, Rows rows);

  Neighbour neighbour(Row position, double squared) const {
    return {data_->scaling().distance(squared), data_->source_row(position)};
  }

 private:
  const Dataset* data_;
  Buffer<double> squared_;
};

/// One thread's means of turning a list into an answer of `others` neighbours.
class Reranker {
 public:
  Reranker(const Dataset& data, std::size_t others) : data_(&data), others_(others), ruler_(data) {}

  /// Forgets what was found. The mapped `query` must last until the next call.
  void start_from(const double* query);

  /// Measures real entries, which must bring the total to at least `others`. Returns the distance
  /// of the answer's last entry so far, in filter units.
  double add(Span<Candidate> entries);

  /// The same for the entries of a sorted list that the errors of its scores cannot rule out.
  double add_plausible(Span<Candidate> list, RowNorm query, const ErrorModel& errors);

  /// Everything measured, sorted.
  Span<const Neighbour> found() const { return found_; }

 private:
  const Dataset* data_;
  std::size_t others_;
  const double* query_ = nullptr;
  Ruler ruler_;
  std::vector<Row> rows_;
  std::vector<Neighbour> found_;
};

}  // namespace warpknn::cpu
