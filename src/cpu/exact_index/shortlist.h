// Collects the rows that may be among a query's nearest, from bounds on their distances, so that
// only those few need their distances computed by the kernel.
//
// Bounds are on the *sum* over the columns: the squared distance in l2, and the distance itself in
// the other norms.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/metric/error_bounds.h"
#include "core/metric/scaling.h"
#include "cpu/simd/kernels.h"

namespace warpknn::cpu {

struct Wanted {
  /// At least this many rows can be returned.
  std::size_t k = 1;
  /// A byte for each row, 0 if it may not be returned. Null for all.
  const std::uint8_t* allowed = nullptr;
};

class Shortlist {
 public:
  static constexpr Row kNoRow = ~Row{0};

  explicit Shortlist(Wanted wanted) : wanted_(wanted) {}

  std::size_t k() const { return wanted_.k; }

  /// Starts a query, which must not be answered by the row `self`. At least k rows are known to
  /// have sums of at most `ceiling`.
  void reset(Row self, double ceiling = HUGE_VAL) {
    self_ = self;
    limit_ = ceiling * ErrorModel::kSlack;
    entries_.clear();
    highs_.assign(wanted_.k, ceiling);
  }

  bool allows(Row row) const {
    return row != self_ && (wanted_.allowed == nullptr || wanted_.allowed[row] != 0);
  }

  /// How many rows it has taken.
  std::size_t size() const { return entries_.size(); }

  /// No row whose sum is above this can be in the answer, or tie with its last.
  double limit() const { return limit_; }

  /// Offers a row, at most once, whose sum is `sum` give or take `error` and a relative rounding
  /// error. Returns false if the row may not be returned.
  bool offer(Row row, double sum, double error = 0) {
    if (!allows(row)) return false;
    entries_.push_back({sum - error, row});
    if (sum + error < highs_.front()) replace_highest(sum + error);
    return true;
  }

  /// Returns the answer. `squared(rows)` points to their squared distances from the query.
  template <class Squared>
  const Neighbour* finish(const Scaling& scaling, Squared squared) {
    rows_.clear();
    for (const Entry& entry : entries_) {
      if (entry.low <= limit_) rows_.push_back(entry.row);
    }
    const double* const values = squared(Rows(rows_));
    answer_.resize(rows_.size());
    for (std::size_t i = 0; i < rows_.size(); ++i)
      answer_[i] = {scaling.distance(values[i]), rows_[i]};
    Neighbour* const first = answer_.data();
    if (answer_.size() > 2 * k()) std::nth_element(first, first + k(), first + answer_.size());
    std::sort(first, first + std::min(answer_.size(), 2 * k()));
    return first;
  }

 private:
  struct Entry {
    double low;
    Row row;
  };

  /// Sifts `high` down from the top of the heap, which is twice as fast as a pop and a push.
  void replace_highest(double high) {
    std::size_t slot = 0;
    for (std::size_t child = 1; child < highs_.size(); child = 2 * slot + 1) {
      if (child + 1 < highs_.size()) child += highs_[child] < highs_[child + 1] ? 1 : 0;
      if (highs_[child] <= high) break;
      highs_[slot] = highs_[child];
      slot = child;
    }
    highs_[slot] = high;
    limit_ = highs_.front() * ErrorModel::kSlack;
  }

  Wanted wanted_;
  Row self_ = kNoRow;
  double limit_ = HUGE_VAL;
  /// The k lowest upper bounds so far, as a heap with the highest on top.
  std::vector<double> highs_;
  std::vector<Entry> entries_;
  std::vector<Row> rows_;
  std::vector<Neighbour> answer_;
};

}  // namespace warpknn::cpu
