// The exact scan: filter scores against every needed cell, a re-rank and a certificate.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "core/backend/scan_plan.h"
#include "cpu/knn/division.h"
#include "cpu/knn/scan_state.h"

namespace warpknn::cpu {

/// No row within `ScanState::reach` of the query scores above this.
float score_limit(const ScanState& state, Row query);

/// Takes the padded scores of a share's query, by its number there, against `rows` of the data.
using Offer = std::function<void(std::size_t number, Span<float> scores, const Row* rows)>;

/// Offers each query every target of the share that may be within its reach. In a graph, a row's
/// score against itself is infinite.
void score_share(ScanState& state, const ScanShare& share, Worker worker, const Offer& offer);

/// See `ScanEngine::unpruned_pairs`.
double unpruned_pairs(ScanState& state, Rows queries);

/// See `ScanEngine::answer_by_scan`.
std::vector<Row> answer_by_scan(ScanState& state, const ScanPlan& plan, std::size_t width);

}  // namespace warpknn::cpu
