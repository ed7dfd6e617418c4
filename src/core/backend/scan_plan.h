// Which queries an exact scan compares with which targets.
//
// Pruning leaves, for each IVF list of queries, the IVF lists of targets that may hold their
// neighbours. `plan_scan` turns that into tasks of a size that suits a device. A plan may compare
// more pairs than are needed, but never leaves out one that pruning has kept.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/base/types.h"

namespace warpknn {

/// The IVF lists of a data set, and which of them can hold each other's neighbours.
struct IvfMap {
  /// IVF list c holds the targets at positions [starts[c], starts[c + 1]). An IVF list may be
  /// empty.
  std::vector<Row> starts;
  /// The same for the queries.
  std::vector<Row> query_starts;
  /// Entry a * count() + b is 0 only if no query of IVF list a has a nearest neighbour in IVF list
  /// b. Empty if none has been ruled out.
  std::vector<std::uint8_t> unpruned_lists;

  std::size_t count() const { return starts.size() - 1; }

  /// The pairs that an exact scan of every query would compare. `unpruned_lists` is not empty.
  double pairs() const;
};

/// A group of queries that shares each tile of rows.
struct ScanTask {
  Range queries;         ///< entries of `ScanPlan::queries`
  Range targets;         ///< entries of `ScanPlan::targets`
  std::uint32_t length;  ///< the rows in those targets
};

struct ScanPlan {
  std::vector<Row> queries;     ///< positions, ascending
  std::vector<Range> targets;   ///< positions; a task's are ascending, disjoint and not empty
  std::vector<ScanTask> tasks;  ///< these cover `queries` in order
};

/// Groups ascending `queries` by `task_rows`, and gives each group every IVF list that it needs.
ScanPlan plan_scan(std::vector<Row> queries, const IvfMap& ivf_lists, std::size_t task_rows);

}  // namespace warpknn
