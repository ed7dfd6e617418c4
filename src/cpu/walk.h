// The walks of a batch of queries.
#pragma once

#include "core/reference.h"
#include "cpu/walker.h"

namespace warpknn::cpu {

/// See `Reference::walk`.
void walk(const Terrain& terrain, const QueryJob& job, const Walk& walk);

}  // namespace warpknn::cpu
