// Best-first walks of a search graph.
#pragma once

#include "core/reference.h"
#include "cpu/codes.h"
#include "cpu/dataset.h"

namespace warpknn::cpu {

/// What is walked. The rows are in the source's order.
struct Terrain {
  const Dataset& data;
  const SearchGraph& graph;
  const Codes* codes;  ///< null if they cannot rank this data
};

/// See `Reference::walk`. A query whose neighbours the codes cannot rank walks on the stored rows
/// instead, which costs far less than the scan that an unusable answer would get.
void walk(const Terrain& terrain, const QueryJob& job, const Walk& walk);

}  // namespace warpknn::cpu
