// Rows that differ by too little for a back end to square.
//
// Under a gain, that is about 1e-264 of the largest value. A back end finds such rows near, but may
// give them any distance up to `least_resolved`, zero included, and so any order. An answer is
// still right if every row that it lists as so near is a copy of the query: no row that was left
// out can then be nearer. Other answers are found again, plainly.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "core/metric/reference_distance.h"
#include "core/metric/scaling.h"

namespace warpknn {

/// Distances above this have all their digits. 0 for a metric that has no gain.
double least_resolved(const Scaling& scaling);

/// One query's neighbours, nearest first and counted from 1. A view.
struct Answer {
  const int* idx;
  const double* dist;
  std::size_t count;
  std::size_t stride;
};

/// The ascending queries whose answers may be wrong. Reads only rows that are listed as within
/// `least_resolved` of a query, of which there are usually none. Any worker may call `answer_of`.
std::vector<Row> find_underflow(const Pairs& pairs, const Scaling& scaling,
                                const std::function<Answer(Row)>& answer_of, Workers& workers);

/// Corrects an output that a back end has filled in `scaling`.
void mend_underflow(const ReferenceSearch& job, const Scaling& scaling);

}  // namespace warpknn
