// Finds the nearest centres of many rows, for k-means and for choosing the IVF lists to probe.
#pragma once

#include <cstddef>
#include <functional>

#include "core/base/neighbours.h"
#include "cpu/knn/lists.h"
#include "cpu/knn/scorer.h"

namespace warpknn::cpu {

struct Assignment {
  const Table& table;
  Rows rows;
  const Table& centres;
  std::size_t ivf_lists;
  double accumulation;  ///< `ErrorModel::accumulation`
  std::size_t count;    ///< the centres wanted for each row, at most all of them
};

using Assigned = std::function<void(Rows numbers, const Lists& centres)>;

/// Calls `visit(numbers, centres)` in parallel, for up to `kBlockRows` rows at a time. `centres[i]`
/// has the `count` sorted centres of `job.rows[numbers[i]]`.
///
/// The first centre is exact: no other scores less. The rest are nearly always the next best, and
/// up to `kPivotStep` a greater `count` only appends to them. The result does not depend on the
/// order of the rows, or on the threads.
void assign(const Assignment& job, Scoring& scoring, const Assigned& visit);

}  // namespace warpknn::cpu
