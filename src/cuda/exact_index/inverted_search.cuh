// The kernel that searches an inverted index, with a warp for each query.
//
// Rows are numbered by *position*, in order of (size, row). A search takes a *window* of positions
// at a time, as long as its postings allow. It adds up their overlaps, and computes in double the
// distance of each row that those do not rule out. Of the rows that share no column with the query,
// only the first few positions can be near. So the time follows the postings, and not the rows.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/base/neighbours.h"
#include "cuda/data/sparse_rows.cuh"

namespace warpknn::cuda {

struct alignas(8) Posting {
  Row position;
  float code;  ///< see overlap_bound.cuh
};

/// What a kernel sees of an InvertedIndex.
struct InvertedView {
  Scaling scaling;
  /// By source row.
  SparseView rows;
  Row row_count;
  /// The most values that any row stores.
  std::uint32_t longest;
  /// These two are indexed by position.
  const Row* source_rows;
  const double* sizes;
  /// So is this: at least the share of a row's length that lies in common columns. Null unless the
  /// norm is l2.
  const float* common_shares;
  /// Where each column's postings start, and then their total. Their positions ascend.
  const std::size_t* column_starts;
  const Posting* postings;

  __device__ const Posting* postings_of(std::uint32_t column) const {
    return postings + column_starts[column];
  }

  __device__ Row posting_count(std::uint32_t column) const {
    return static_cast<Row>(column_starts[column + 1] - column_starts[column]);
  }
};

struct InvertedSearch {
  /// If they are the index's own rows, each skips itself.
  const SparseRows& queries;
  /// On the device: a byte for each source row, 0 if it may not be returned. Null for all.
  const std::uint8_t* allowed;
  ListView<Neighbour> answers;
};

/// Fills the answers, and has finished when it returns. It takes 8 bytes for each value of the
/// queries.
void search_postings(Context& context, const InvertedView& index, const InvertedSearch& search);

}  // namespace warpknn::cuda
