// Which rows an exact scan compares with which.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/base/types.h"

namespace warpknn {

/// The cells of a data set, and which of them can hold each other's neighbours.
struct IvfMap {
  /// Cell c holds the targets at positions [starts[c], starts[c + 1]). A cell may be empty.
  std::vector<Row> starts;
  /// The same for the queries.
  std::vector<Row> query_starts;
  /// needs[a * count() + b] is 0 only if no query of cell a has a nearest neighbour in cell b.
  /// Empty if none has been ruled out.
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

/// Groups ascending `queries` by `task_rows`, and gives each group every cell that it needs.
ScanPlan plan_scan(std::vector<Row> queries, const IvfMap& ivf_lists, std::size_t task_rows);

}  // namespace warpknn
