// The exact scan: filter scores against every needed cell, a re-rank and a certificate.
#pragma once

#include <cstddef>
#include <vector>

#include "core/scan_plan.h"
#include "cpu/cells.h"
#include "cpu/graph_state.h"

namespace warpknn::cpu {

/// See `GraphEngine::answer_by_scan`.
std::vector<Row> answer_by_scan(GraphState& state, const Cells& cells, const ScanPlan& plan,
                                std::size_t width);

/// Some queries of a ScanTask, and all of its targets.
struct ScanItem {
  Rows queries;
  Span<const Range> targets;
};

/// Divides a plan finely enough to occupy `workers`, and to bound the scratch memory of queries
/// with `width` slots each. A query's result does not depend on the others in its item.
std::vector<ScanItem> divide(const ScanPlan& plan, std::size_t width, const Workers& workers);

}  // namespace warpknn::cpu
