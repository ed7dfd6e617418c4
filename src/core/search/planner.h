// Chooses how to answer a batch of queries, among the strategies of core/search/strategies.h.
//
// The choice follows from the sizes, the request, the index's calibration and the device's
// CostModel, and never from a clock. "auto" takes exact search unless another strategy is expected
// to be at least kExactPremium times as fast.
#pragma once

#include <functional>

#include "core/search/strategies.h"

namespace warpknn {

/// What the choice depends on, beside the number of queries and of neighbours.
struct SearchCase {
  Targets targets;
  /// Has no graph in a search of plain data. Its own calibration is not read.
  const Index& index;
  /// Gives the index's calibration, which may have to be measured first. The result outlives this.
  std::function<const Calibration&()> calibration;
  const SearchRequest& request;
  /// The share of the rows that the filter lets through.
  double share;
  /// The user's columns, without any that the inner product adds.
  std::size_t cols;
};

/// Whether the method is automatic, and approximating is worthwhile. `cols` is as in SearchCase.
inline bool allows_approximation(const SearchRequest& request, std::size_t cols, Metric metric) {
  return request.method == SearchMethod::automatic &&
         is_worth_approximating(cols, metric, request.recall);
}

/// Whether "auto" would ever take a beam search among rows of this shape, as the user gave them.
bool may_choose_graph(Shape shape, Metric metric);

/// Whether this many queries repay a scan of their nearest IVF lists.
bool is_big_batch(const Targets& targets, std::size_t queries);

/// Whether `run_cheapest` would take a beam search, which never holds many queries at once.
bool would_use_graph(const SearchCase& given, const QueryJob& job);

/// Fills the output, by the cheapest strategy that the request allows.
SearchReport run_cheapest(const SearchCase& given, const QueryJob& job);

}  // namespace warpknn
