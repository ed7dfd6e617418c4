// An index without its removed rows, which is what is searched, extended and exported. The rows
// that remain are called *live*.
//
// A removed row has no values, so a search cannot pass through it. Its edges still say which rows
// lay near it, so an edge that leads to it is replaced by an edge to one of those.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/base/buffer.h"
#include "core/index/index.h"
#include "core/index/optimise.h"

namespace warpknn {

struct LiveIndex {
  /// An index of the live rows, of which there may be none, numbered afresh in their order. Each
  /// can be reached from the entry points. It points into the whole index's arrays, and into
  /// `edges`.
  Index index;
  /// The number that each of those rows has in the whole index. Empty if none was removed.
  std::vector<Row> numbers;
  Buffer<Row> edges;

  Row original(Row row) const { return numbers.empty() ? row : numbers[row]; }

  /// A byte for each of `count` live rows, which is 1 if its number in the whole index is among
  /// `rows`. Those may be in any order, repeat, or name other rows.
  std::vector<std::uint8_t> mask_of(const std::vector<Row>& rows, std::size_t count) const;

  /// Applies `original` to `count` row numbers of a result, which start from 1.
  void restore_answers(int* idx, std::size_t count, Workers& workers) const;
};

/// `whole` must be valid, and have no unlinked rows. The result depends on nothing else, such as
/// the number of threads. If no row was removed, nothing is copied.
LiveIndex live_index(const Index& whole, Workers& workers);

/// The same for only the ascending live `rows` of `whole`, and without a graph.
LiveIndex live_subset(const Index& whole, std::vector<Row> rows);

/// Writes a graph among the live rows of `whole` to `out`, under their numbers in `whole`. Removed
/// rows get no edges.
SearchGraph restore_numbers(const SearchGraph& live, const Index& whole, ListView<Row> out,
                            Workers& workers);

}  // namespace warpknn
