// Reference distances for the inner product: minus the product, so that smaller is still nearer.
//
// They are computed by the definition, on the host and from the user's own values. That is far
// slower than a back end, but a back end only knows distances after the MIPS transform
// (core/metric/mips_transform.h).
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/base/neighbours.h"
#include "core/base/workers.h"
#include "core/data/source.h"

namespace warpknn {

/// Queries and the rows that they are searched among, as the user gave them. Every function below
/// throws InputError if an inner product overflows.
struct SearchInputs {
  const Source& queries;
  const Source& rows;
};

/// Replaces the distances of `matches` by reference distances.
void measure_by_reference(const SearchInputs& pairs, std::vector<Match>& matches);

/// A search whose output a back end has filled, and which the functions below correct.
struct ReferenceSearch {
  SearchInputs pairs;
  /// A byte for each row, 0 if it may not be returned. Null for all.
  const std::uint8_t* allowed;
  /// Has no column for the row itself.
  GraphOutput output;
  Workers& workers;
};

/// Replaces the distances of the output by reference distances, and sorts each answer again.
void measure_by_reference(const ReferenceSearch& job);

/// Makes the answers of `queries` exact, by comparing each with every row that is allowed. They
/// must hold reference distances already.
void search_by_reference(const ReferenceSearch& job, const std::vector<Row>& queries);

/// Gives ties for the last place to the lowest row number, for ascending `queries` whose answers
/// are otherwise right. It compares each with the first `most` rows that are allowed, and returns
/// those queries for which a later row could still win the tie.
std::vector<Row> break_ties_by_reference(const ReferenceSearch& job,
                                         const std::vector<Row>& queries, std::size_t most);

}  // namespace warpknn
