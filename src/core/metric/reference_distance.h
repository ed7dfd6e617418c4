// Distances by their definitions, on the host and from the user's values. This is far slower than
// a back end, and serves what none can rank: inner products (core/metric/mips_transform.h) and
// underflow (core/metric/underflow.h).
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/base/neighbours.h"
#include "core/base/workers.h"
#include "core/data/source.h"

namespace warpknn {

/// For finite rows, under any metric but Hamming's, which is always exact on a back end. NaN if the
/// metric needs a direction and a row has none.
double reference_distance(const double* x, const double* y, std::size_t cols, Metric metric);

/// Queries and the rows that they are searched among. Every call that measures them throws
/// InputError if an inner product overflows.
struct SearchInputs {
  const Source& queries;
  const Source& rows;
  Metric metric;
};

/// Replaces the distances of `matches`.
void measure_by_reference(const SearchInputs& pairs, std::vector<Match>& matches);

struct ReferenceSearch {
  SearchInputs pairs;
  /// A byte for each row, 0 if it may not be returned. Null for all.
  const std::uint8_t* allowed;
  /// Without self, and filled already.
  GraphOutput output;
  Workers& workers;
};

/// Replaces the distances of the output, and sorts each answer again.
void measure_by_reference(const ReferenceSearch& job);

/// Replaces the answers of `queries` by the nearest of all the rows.
void search_by_reference(const ReferenceSearch& job, const std::vector<Row>& queries);

/// For ascending `queries` whose answers are right but for the choice among rows that tie for the
/// last place. Offers each the first `most` rows that are allowed, and returns those queries for
/// which a later row could still win the tie.
std::vector<Row> break_ties_by_reference(const ReferenceSearch& job,
                                         const std::vector<Row>& queries, std::size_t most);

}  // namespace warpknn
