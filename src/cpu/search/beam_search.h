// The walks of a batch of queries.
#pragma once

#include "core/backend/device_index.h"
#include "cpu/search/beam_searcher.h"

namespace warpknn::cpu {

/// See `DeviceIndex::beam_search`.
void beam_search(const GraphView& graph_view, const QueryJob& job, const BeamSearch& beam_search);

}  // namespace warpknn::cpu
