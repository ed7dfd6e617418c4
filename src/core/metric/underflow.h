// Refuses rows that differ by too little for their distance to be computed.
//
// For Euclidean and Manhattan distance, all values are multiplied by one gain
// (core/metric/scaling.h). A difference below about 1e-264 of the largest value still underflows
// when it is squared. A back end sees that two such rows are near, but may give them any distance
// from zero up to `least_resolved`, and so put them in any order.
//
// An answer is still right if every row that it lists as so near is an exact copy of the query,
// because no row that was left out can be nearer than a copy. Any other such answer is refused.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "core/base/errors.h"
#include "core/metric/reference_distance.h"
#include "core/metric/scaling.h"

namespace warpknn {

/// Distances above this are computed to full precision. It is 0 for a metric that has no gain.
double least_resolved(const Scaling& scaling);

/// Each of some `queries` lies within `least` of a row that is not a copy of it.
class UnderflowError : public InputError {
 public:
  UnderflowError(std::vector<Row> queries, double least);

  /// For a caller that searched a subset of the user's rows: the same error, with each query
  /// replaced by `numbers[query]`.
  UnderflowError renumbered(const Row* numbers) const;

 private:
  double least_;
};

/// A view of one query's neighbours, nearest first and counted from 1.
struct Answer {
  const int* idx;
  const double* dist;
  std::size_t count;
  std::size_t stride;
};

/// Throws UnderflowError unless the answer of every query is safe from underflow. It reads only the
/// rows that are listed as within `least_resolved` of a query, of which there are usually none. Any
/// worker may call `answer_of`.
void refuse_underflow(const SearchInputs& inputs, const Scaling& scaling,
                      const std::function<Answer(Row)>& answer_of, Workers& workers);

/// The same for an output that a back end has filled.
void refuse_underflow(const ReferenceSearch& job, const Scaling& scaling);

}  // namespace warpknn
