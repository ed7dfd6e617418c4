// Divides a ScanPlan among threads, for exact scans, brute force and radius search.
//
// The plan's tasks are cut by their queries into *items*. If those are too few to occupy the
// threads, the targets are cut too, into *windows*, since smaller items would each read all the
// targets. One item within one window is a *share*, the unit of work. A query's result does not
// depend on the division.
#pragma once

#include <cstddef>
#include <vector>

#include "core/backend/scan_plan.h"
#include "cpu/knn/scan_state.h"

namespace warpknn::cpu {

/// Some queries of a ScanTask, and all of its targets.
struct ScanItem {
  Rows queries;
  Span<const Range> targets;
};

/// The targets of an item that lie in one window.
struct ScanShare {
  std::size_t item;  ///< an entry of `Division::items()`
  Rows queries;
  std::vector<Range> targets;  ///< none is empty
};

/// The shares of a plan, as a sequence for `for_each_item`.
class Division {
 public:
  /// Each query will need `width` slots of scratch memory, which limits the size of an item. `plan`
  /// must outlive this.
  Division(const ScanState& state, const ScanPlan& plan, std::size_t width);

  const std::vector<ScanItem>& items() const { return items_; }
  bool shares_items() const { return windows_.size() > 1; }

  std::size_t size() const { return items_.size() * windows_.size(); }
  ScanShare operator[](std::size_t i) const;

 private:
  std::vector<ScanItem> items_;
  Pieces windows_;
};

}  // namespace warpknn::cpu
