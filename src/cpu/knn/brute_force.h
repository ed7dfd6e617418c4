// Brute force in double, which needs no error bound and is always exact. It answers the queries
// that a scan of reduced rows cannot certify, and batches too small to repay such a scan.
#pragma once

#include "core/backend/scan_plan.h"
#include "cpu/knn/scan_state.h"

namespace warpknn::cpu {

/// See `KnnScan::answer_by_brute_force`.
void answer_by_brute_force(ScanState& state, const ScanPlan& plan);

}  // namespace warpknn::cpu
