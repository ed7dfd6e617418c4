// Radius search: finds every row within a distance of each query, exactly, on any back end.
//
// The size of the result is not known beforehand. So the matches are counted first, the caller then
// allocates the output, and it is filled and sorted by (distance, row). The search for separate
// queries is `Searcher::search_radius`, which is also defined in radius.cpp.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "core/backend/backend.h"
#include "core/base/output_size.h"
#include "core/index/index.h"

namespace warpknn {

/// The argument of `RangeScan::find_within`.
struct RadiusScan {
  const ScanPlan& plan;
  /// In the metric's distance. May be infinite.
  double radius;
  /// Receives each match once, in any order and on any worker. It is quickest if a query's matches
  /// come together.
  std::function<void(const Match* matches, std::size_t count)> take;
};

/// Where one query's neighbours go. They are written nearest first, and counted from 1.
struct RadiusOutput {
  int* idx = nullptr;
  double* dist = nullptr;
};

struct RadiusCall {
  double radius;
  std::size_t most_matches;
  /// Called once, on the calling thread, with the number of matches of each query.
  std::function<std::vector<RadiusOutput>(const Lengths&)> allocate;
  Workers& workers;
  /// Drops the match of query i with row i. `radius_graph` sets it under the inner product and
  /// for close rows, where it searches for the rows as if they were separate queries.
  bool without_self = false;
  /// Ascending rows that are no query's match.
  std::vector<Row> omitted = {};
};

/// Searches the rows among themselves, leaving each out of its own answer. Throws Oversized if
/// there are more than `call.most_matches`, as `Searcher::search_radius` does.
void radius_graph(Backend& backend, const Source& source, Metric metric, const RadiusCall& call);

/// The same for the rows of a valid index. One that has been removed gets an empty answer.
void radius_graph(Backend& backend, const Index& index, const RadiusCall& call);

}  // namespace warpknn
