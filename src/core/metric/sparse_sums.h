// The arithmetic of an inverted index, which holds for each column the *postings* of the rows that
// store a value there. It serves every metric under which a zero stays zero.
//
// A distance comes from a *sum* of a term for each column's difference. Call a mapped row's sum
// from a row of zeros its *size*. Two rows that share no column have the sum of their sizes, and
// each shared column takes an *overlap* off that. So a search only reads the postings of the
// query's own columns.
//
// In weighted text, most postings are those of a few *common* columns, whose values are small. In
// l2, their overlaps add up to at most twice the product of the two rows' lengths in them. So a
// search may skip them, if that is too little to bring near a row that shares no other column.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstddef>
#include <vector>

#include "core/base/types.h"

namespace warpknn {

WARPKNN_SHARED inline double column_term(Norm norm, double difference) {
  if (norm == Norm::l0) return difference != 0 ? 1 : 0;
  return norm == Norm::l2 ? difference * difference : fabs(difference);
}

/// A sum for two rows that store this many values together is wrong by at most this share of their
/// sizes. Each term adds a few roundings to a size and to an overlap, which is at most both sizes.
WARPKNN_SHARED inline double sum_rounding(std::size_t values) {
  return 4 * DBL_EPSILON * static_cast<double>(values + 2);
}

/// Whether a column with this many postings is common, among so many rows.
WARPKNN_SHARED constexpr bool is_common_column(std::size_t postings, std::size_t rows) {
  return postings * 256 >= rows;
}

/// Skipped columns may make up this share of the overlap that a neighbour needs. With more, too
/// many rows would have to be measured.
constexpr double kMostSkippedOverlap = 0.9;

/// A query with fewer postings than this skips none.
constexpr std::size_t kLeastSkippingPostings = 32768;

WARPKNN_SHARED constexpr bool is_worth_skipping(std::size_t postings, std::size_t total) {
  return 4 * postings >= 3 * total;
}

/// What a search takes, or searches take on average.
struct SparseWork {
  double postings = 0;
  /// That the query stores.
  double values = 0;
};

/// The mean work of searching for each of `rows` among them, if their columns have these `counts`
/// of postings.
inline SparseWork mean_row_work(const std::vector<Row>& counts, std::size_t rows) {
  SparseWork total;
  for (const double count : counts) total = {total.postings + count * count, total.values + count};
  return {total.postings / static_cast<double>(rows), total.values / static_cast<double>(rows)};
}

}  // namespace warpknn
