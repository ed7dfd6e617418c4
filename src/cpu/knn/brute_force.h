// The last resort: a scan that computes every pair in double.
#pragma once

#include "core/backend/scan_plan.h"
#include "cpu/knn/scan_state.h"

namespace warpknn::cpu {

/// See `ScanEngine::answer_by_brute_force`.
void answer_by_brute_force(ScanState& state, const ScanPlan& plan);

}  // namespace warpknn::cpu
