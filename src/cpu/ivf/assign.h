// The nearest centres of many rows.
#pragma once

#include <cstddef>
#include <functional>

#include "core/base/neighbours.h"
#include "cpu/data/points.h"
#include "cpu/knn/scorer.h"

namespace warpknn::cpu {

struct Assignment {
  const Table& table;
  Rows rows;
  const Points& centres;
  double accumulation;  ///< the `ErrorModel`'s
  std::size_t count;    ///< at most the centres
};

using Assigned = std::function<void(Row i, Span<Candidate> centres)>;

/// Calls `visit` in parallel with `count` sorted centres for each `job.rows[i]`. No centre scores
/// less than the first. The others are nearly always the next best, and up to `kTourStep` a greater
/// `count` only adds to them. The result does not depend on the order of the rows, or on the
/// threads.
void assign(const Assignment& job, Scoring& scoring, const Assigned& visit);

}  // namespace warpknn::cpu
