// Filter scans: of nearby cells to start the lists, and of every needed cell to prove an answer.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "core/scan_plan.h"
#include "cpu/cells.h"
#include "cpu/graph_state.h"

namespace warpknn::cpu {

/// See `GraphEngine::probe`.
void probe(GraphState& state, const Cells& cells, std::size_t rank);

/// See `GraphEngine::answer_by_scan`.
std::vector<Row> answer_by_scan(GraphState& state, const ScanPlan& plan, std::size_t width);

/// Some queries of a ScanTask, and all of its targets.
struct ScanItem {
  Rows queries;
  Span<const Range> targets;

  /// Calls `visit(Rows)` with all the targets in ascending order, `size` <= `kBlockRows` at a time.
  template <class Visit>
  void for_each_block(std::size_t size, Visit visit) const {
    Sequence block;
    for (Range rest : targets) {
      while (rest.size() > 0) {
        const auto taken =
            static_cast<Row>(std::min<std::size_t>(rest.size(), size - block.size()));
        block.append({rest.begin, rest.begin + taken});
        rest.begin += taken;
        if (block.size() < size) continue;
        visit(Rows(block));
        block.clear();
      }
    }
    if (block.size() > 0) visit(Rows(block));
  }
};

/// Divides a plan finely enough to occupy `workers`, and to bound the scratch memory of queries
/// with `width` slots each. A query's result does not depend on the others in its item.
std::vector<ScanItem> divide(const ScanPlan& plan, std::size_t width, const Workers& workers);

}  // namespace warpknn::cpu
