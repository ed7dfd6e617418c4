// Writes neighbours straight into the caller's result, which is column-major. An *answer* is one
// query's row of it: its `others()` nearest rows, not counting the query itself.
#pragma once

#include <algorithm>
#include <cstddef>

#include "core/base/buffer.h"
#include "core/base/neighbours.h"
#include "core/base/workers.h"
#include "cpu/tuning.h"

namespace warpknn::cpu {

/// Addressed by the source's rows. Threads may write different rows at once.
class Answers {
 public:
  Answers(GraphOutput output, std::size_t rows) : output_(output), rows_(rows) {}

  std::size_t others() const { return output_.others(); }

  /// Keeps each answer in one piece until `finish`, so that it lies in a few cache lines and pages,
  /// and not in one for each value. Must come before the first `write`.
  void keep_together();

  /// Stores the first others() of `sorted`.
  void write(Row row, const Neighbour* sorted) const;

  /// Marks the row as unanswered, with index 0 in every column.
  void write_none(Row row) const;

  /// Prefetches the row for a later `write`. Always inlined, for the reason that `prefetch` gives.
  __attribute__((always_inline)) void prefetch(Row row) const {
    const std::size_t count = std::min(others(), kPrefetchedEntries);
    const std::size_t step = row < banded_rows_ ? kCacheLine / sizeof(double) : 1;
    for (std::size_t rank = 0; rank + 1 < count + step; rank += step) {
      const std::size_t place = entry(row, std::min(rank, count - 1));
      warpknn::prefetch(output_.idx + place, 1);
      warpknn::prefetch(output_.dist + place, 1);
    }
  }

  /// The distance of the row's `rank`-th nearest other row.
  double distance(Row row, std::size_t rank) const { return output_.dist[entry(row, rank)]; }

  /// That other row.
  Row neighbour(Row row, std::size_t rank) const { return output_.get(entry(row, rank)).row; }

  /// Moves the answers that were kept together to their places, and fills the column of the rows
  /// themselves, if there is one.
  void finish(Workers& workers);

 private:
  std::size_t final_entry(std::size_t row, std::size_t rank) const {
    return (rank + (output_.self ? 1 : 0)) * rows_ + row;
  }

  /// A band of rows owns a stretch of each column. Its answers fill those stretches in turn.
  std::size_t entry(Row row, std::size_t rank) const {
    if (row >= banded_rows_) return final_entry(row, rank);
    const std::size_t place = row % kBandRows * others() + rank;
    return final_entry(row - row % kBandRows + place % kBandRows, place / kBandRows);
  }

  template <class T>
  void transpose_bands(T* values, Workers& workers) const;

  GraphOutput output_;
  std::size_t rows_;
  std::size_t banded_rows_ = 0;  ///< the first rows, whose answers are kept together
};

}  // namespace warpknn::cpu
