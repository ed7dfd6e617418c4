// Beam search for a batch of queries: divides them among threads, and orders a large batch so that
// similar queries run together. Neither changes an answer. cpu/search/beam_searcher.h searches one.
#pragma once

#include "core/backend/device_index.h"
#include "cpu/search/beam_searcher.h"

namespace warpknn::cpu {

/// See `DeviceIndex::beam_search`.
void beam_search(const GraphView& view, const QueryJob& job, const BeamSearch& params);

}  // namespace warpknn::cpu
