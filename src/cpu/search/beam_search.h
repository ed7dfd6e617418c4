// The walks of a batch of queries.
#pragma once

#include "core/backend/device_index.h"
#include "cpu/search/beam_searcher.h"

namespace warpknn::cpu {

/// See `Reference::walk`.
void walk(const Terrain& terrain, const QueryJob& job, const Walk& walk);

}  // namespace warpknn::cpu
