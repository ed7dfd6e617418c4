// Chooses the common columns (core/metric/sparse_sums.h) that a warp's search skips, in l2.
//
// The search takes the rows in order, and its bound tightens as it goes. So it skips more columns
// the farther it has come, from the most common down. If that leaves too many rows to measure, it
// goes back to reading every column.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cuda/exact_index/inverted_search.cuh"
#include "cuda/exact_index/overlap_bound.cuh"
#include "cuda/tuning.cuh"
#include "cuda/warp/lanes.cuh"

namespace warpknn::cuda {

/// All lanes call every method, and hold the same state.
class SkippedColumns {
 public:
  __device__ SkippedColumns(const InvertedView& index, SparseRow query)
      : index_(index), query_(query) {
    is_open_ = index.common_shares != nullptr && cut_at(0).postings >= kLeastSkippingPostings;
  }

  /// Whether a column with this many postings is skipped.
  __device__ bool contains(std::size_t postings) const { return postings >= from_; }

  /// The most that they add to the shares of a row that has no other columns.
  __device__ int share() const { return share_; }

  __device__ void count_measured(unsigned rows) { measured_ += rows; }

  /// Call this before the rows from `position` on are searched. Returns true if it has stopped
  /// skipping, and then the cursors of the columns that it had skipped have fallen behind.
  template <Norm N>
  __device__ bool update(Row position, const OverlapBound<N>& bound) {
    if (!is_open_) return false;
    if (share_ == 0) {
      measured_ = 0;
      since_ = position;
    } else if (is_wasteful(position)) {
      is_open_ = false;
      from_ = UINT32_MAX;
      share_ = 0;
      return true;
    }
    const int least = bound.least_share(index_.sizes[position], index_.sizes[index_.row_count - 1]);
    if (least - least / 16 > last_least_) widen(last_least_ = least, bound);
    return false;
  }

 private:
  /// The query's size and postings in the columns that have at least some number of postings.
  struct Cut {
    double size = 0;
    std::size_t postings = 0;
  };

  __device__ Cut cut_at(Row from) const {
    Cut cut;
    for (std::uint32_t i = lane(); i < query_.count; i += kWarp) {
      const Row count = index_.posting_count(query_.places[i]);
      if (count < from) continue;
      cut.size += query_.values[i] * query_.values[i];
      cut.postings += count;
    }
    return {warp_read(warp_sum(cut.size), 0), warp_sum(cut.postings)};
  }

  /// `least` is the share that any of the remaining rows needs.
  template <Norm N>
  __device__ void widen(int least, const OverlapBound<N>& bound) {
    const std::size_t total = cut_at(0).postings;
    const Row rows = index_.row_count;
    for (Row from = min(from_, 2 * rows) / 2; is_common_column(from, rows); from /= 2) {
      const Cut cut = cut_at(from);
      const int share = bound.most_share(cut.size);
      if (share > kMostSkippedOverlap * least) return;
      if (!is_worth_skipping(cut.postings, total)) continue;
      from_ = from;
      share_ = share;
      postings_ = static_cast<float>(cut.postings);
    }
  }

  /// Whether the rows that it has measured have cost more than the postings that it has skipped.
  /// A sixteenth of those is allowed in advance, since the bound is loosest at first.
  __device__ bool is_wasteful(Row position) const {
    const float passed = static_cast<float>(position - since_) / index_.row_count;
    return tuning::kPostingsPerMeasuredRow * measured_ > postings_ * (passed + 1.0F / 16);
  }

  const InvertedView& index_;
  SparseRow query_;
  /// False if it will skip nothing from now on.
  bool is_open_;
  Row from_ = UINT32_MAX;
  int share_ = 0;
  /// Of the skipped columns, in all the rows.
  float postings_ = 0;
  int last_least_ = 0;
  /// The position from which it has skipped, and the rows that were measured since.
  Row since_ = 0;
  unsigned measured_ = 0;
};

}  // namespace warpknn::cuda
