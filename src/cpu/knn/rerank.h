// Re-ranking: turns candidates, which are ordered by approximate scores, into neighbours, which are
// ordered by distances computed in double from the user's values.
#pragma once

#include <cstddef>
#include <vector>

#include "core/base/buffer.h"
#include "core/base/neighbours.h"
#include "cpu/data/dataset.h"

namespace warpknn::cpu {

/// Computes distances in double from a query to rows of a data set. Each thread needs its own.
class DistanceComputer {
 public:
  explicit DistanceComputer(const Dataset& data) : data_(&data) {}

  /// The squared distances between mapped rows. Valid until the next call.
  const double* squared(const double* query, Rows rows);

  /// The same, but faster and less precise for sparse rows. It is enough to steer a beam search.
  const double* roughly_squared(const double* query, Rows rows);

  Neighbour neighbour(Row position, double squared) const {
    return {data_->scaling().distance(squared), data_->source_row(position)};
  }

 private:
  const Dataset* data_;
  Buffer<double> squared_;
};

/// Turns a candidate list into an answer of `others` neighbours. Each thread needs its own.
class Reranker {
 public:
  Reranker(const Dataset& data, std::size_t others)
      : data_(&data), others_(others), computer_(data) {}

  /// Forgets what was found. The mapped `query` must last until the next call.
  void start_from(const double* query);

  /// Computes the distances of `entries`, none of which may be an empty slot. At least `others`
  /// rows must have been added by the end. Returns the distance of the answer's last entry so far,
  /// in reduced units.
  double add(Span<Candidate> entries);

  /// The same for the entries of a sorted list that the errors of its scores cannot rule out.
  double add_plausible(Span<Candidate> list, RowNorm query, const ErrorModel& errors);

  /// Everything measured, sorted.
  Span<const Neighbour> found() const { return found_; }

 private:
  const Dataset* data_;
  std::size_t others_;
  const double* query_ = nullptr;
  DistanceComputer computer_;
  std::vector<Row> rows_;
  std::vector<Neighbour> found_;
};

}  // namespace warpknn::cpu
