// How the work of a ScanPlan is divided among threads.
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

/// A sequence of ScanShares. If the items are too few to occupy the threads, several threads share
/// each by its targets, since smaller items would each read all of those. A query's result does
/// not depend on the division.
class Division {
 public:
  /// Bounds the scratch memory of queries with `width` slots each. `plan` must outlive this.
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
