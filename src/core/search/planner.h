// Chooses among the routes of core/search/strategies.h, by what each would cost.
#pragma once

#include "core/index/index.h"
#include "core/search/strategies.h"

namespace warpknn {

/// What the choice depends on, beside the number of queries and of neighbours.
struct SearchCase {
  Targets targets;
  /// Has no graph in a search of plain data.
  const Index& index;
  const SearchRequest& request;
  /// Of the rows, that may be returned.
  double share;
  /// The user's columns, without any that the inner product adds.
  std::size_t cols;
};

/// Whether `run_cheapest` would take a walk, which never holds many queries at once.
bool would_use_graph(const SearchCase& given, const QueryJob& job);

/// Fills the output, by the cheapest route that the request allows.
SearchReport run_cheapest(const SearchCase& given, const QueryJob& job);

}  // namespace warpknn
