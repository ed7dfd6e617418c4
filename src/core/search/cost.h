// What the strategies of a search cost, in the pairs of a CostModel.
//
// A number of queries may be an expectation. Below 1, it is then the chance that the call is made.
#pragma once

#include <algorithm>
#include <cstddef>

#include "core/search/strategies.h"

namespace warpknn {

/// An exact search, without any pruning.
inline double exact_search_pairs(const Targets& targets, double queries) {
  const DeviceTraits& traits = targets.traits;
  const auto rows = static_cast<double>(targets.shape.rows);
  const double calls = std::min(queries, 1.0);
  return std::max(queries, calls * static_cast<double>(traits.reading_queries)) * rows +
         calls * traits.costs.exact_latency / traits.costs.pair_columns(targets.shape);
}

inline double beam_pairs(const Targets& targets, double queries, std::size_t itopk) {
  const DeviceTraits& traits = targets.traits;
  const double pair = traits.costs.pair_columns(targets.shape);
  const double entry =
      std::max(queries * (traits.costs.beam_pairs + traits.costs.beam_overhead / pair),
               std::min(queries, 1.0) * traits.costs.beam_latency / pair);
  return entry * static_cast<double>(itopk);
}

}  // namespace warpknn
