// An index: the rows, a graph on them for beam search, and that graph's calibration. It is a view
// of arrays that the caller owns and may save. Nothing in it belongs to a device, so any back end
// can load it. An index that comes from outside must pass `validate` before it is used.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/backend/device_index.h"
#include "core/data/row_blocks.h"
#include "core/index/calibration.h"

namespace warpknn {

constexpr std::size_t kMaxDegree = 512;
/// The GPU sorts all edges at once, and counts them in 31 bits.
constexpr std::size_t kMaxEdges = (std::size_t{1} << 31) - 1;

/// How values are stored: as floats only if that changes none, rounded to floats, or as doubles.
enum class Precision { automatic, single, full };

/// A view of the rows and the edges, with its own copy of the smaller fields.
struct Index {
  Metric metric = Metric::euclidean;
  /// The precision that the user asked for, which also applies to rows that are added later.
  Precision precision = Precision::automatic;
  /// The user's values, never centred or normalised.
  IndexRows rows;
  /// Covers all but the last `unlinked_rows`, which were added after it was last changed.
  SearchGraph graph;
  std::size_t unlinked_rows = 0;
  /// The ascending numbers of the removed rows. They keep their numbers, and may still have a place
  /// in the graph, but their values must not be used: see core/index/live_index.h.
  std::vector<Row> removed;
  /// If it is empty, a Searcher measures it when a beam search first needs it.
  Calibration calibration;
  /// The rows that have been linked or removed since the calibration was measured.
  std::size_t changed_rows = 0;
  std::size_t intermediate_degree = 0;
  std::uint64_t seed = 0;

  std::size_t live_rows() const { return rows.shape().rows - removed.size(); }
  std::size_t linked_rows() const { return rows.shape().rows - unlinked_rows; }
  bool is_removed(Row row) const { return std::binary_search(removed.begin(), removed.end(), row); }

  /// The index without its unlinked rows.
  Index linked() const;

  /// The ascending numbers of the rows that have not been removed.
  std::vector<Row> live_numbers() const;

  /// Counts rows that were linked or removed, and empties a calibration that they have made stale.
  void count_changes(std::size_t count);
};

/// Throws FormatError unless every number in the index is one that a kernel can trust. The caller
/// has checked that the arrays are as long as the shape and the degree say. The rows' values are
/// checked as they are loaded.
void validate(const Index& index, Workers& workers);

}  // namespace warpknn
