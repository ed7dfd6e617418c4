// The exact scan: filter scores against every needed cell, a re-rank and a certificate.
#pragma once

#include <cstddef>
#include <vector>

#include "core/scan_plan.h"
#include "cpu/scan_state.h"

namespace warpknn::cpu {

/// See `ScanEngine::answer_by_scan`.
std::vector<Row> answer_by_scan(ScanState& state, const ScanPlan& plan, std::size_t width);

}  // namespace warpknn::cpu
