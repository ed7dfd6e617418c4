// The last resort: a scan that computes every pair in double.
#pragma once

#include "core/scan_plan.h"
#include "cpu/graph_state.h"

namespace warpknn::cpu {

/// See `GraphEngine::answer_directly`.
void answer_directly(GraphState& state, const ScanPlan& plan);

}  // namespace warpknn::cpu
