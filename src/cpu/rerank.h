// Answers: distances in double, written straight into the caller's result.
#pragma once

#include <cstddef>
#include <vector>

#include "core/neighbours.h"
#include "cpu/buffer.h"
#include "cpu/dataset.h"
#include "cpu/lists.h"

namespace warpknn::cpu {

/// The output, addressed by position. Threads may write different rows at once.
class Answers {
 public:
  Answers(const Dataset& data, GraphOutput output) : data_(data), output_(output) {}

  std::size_t others() const { return output_.others(); }

  /// Stores the first others() of `sorted`.
  void write(Row position, const Neighbour* sorted) const;

  /// Makes a later `write` less likely to wait for memory: each of its values is in another line.
  void prefetch(Row position) const;

  /// See `GraphEngine::distances`.
  std::vector<double> distances(Rows positions) const;

  /// Fills the column of the rows themselves, if there is one.
  void write_self() const;

 private:
  /// Where the row's nearest other row goes.
  std::size_t offset(Row position) const;

  const Dataset& data_;
  GraphOutput output_;
};

/// One thread's means of measuring from a query to other rows.
class Ruler {
 public:
  explicit Ruler(const Dataset& data) : data_(&data) {}

  void start_from(Row query);

  /// The sums of squared differences of mapped rows. Valid until the next call.
  const double* squared(Rows rows);

  Neighbour neighbour(Row position, double squared) const {
    return {data_->frame().distance(squared), data_->source_row(position)};
  }

 private:
  const Dataset* data_;
  Buffer<double> query_;
  Buffer<double> squared_;
};

/// One thread's means of turning a list into an answer.
class Reranker {
 public:
  Reranker(const Dataset& data, const Answers& answers)
      : data_(&data), answers_(&answers), ruler_(data) {}

  /// Answers `query` from a list with at least others() real entries. Returns the distance of the
  /// answer's last entry, in filter units.
  double answer(Row query, Span<Candidate> list);

 private:
  double add(Span<Candidate> entries);

  const Dataset* data_;
  const Answers* answers_;
  Ruler ruler_;
  std::vector<Row> rows_;
  std::vector<Neighbour> found_;
};

}  // namespace warpknn::cpu
