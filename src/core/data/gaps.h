// Finds, in a sample, the gaps between clusters that are far tighter than the data is wide. A
// column of a few dates in seconds makes such clusters, and so do batches with large offsets.
//
// One centre and one scale cannot resolve the neighbours within them, so a graph is built for each
// cluster apart (core/verbs/separated_graph.h). The gaps are only a hint: a row that was not
// sampled may lie in one.
#pragma once

#include <cstddef>
#include <vector>

#include "core/base/types.h"

namespace warpknn {

struct Gaps {
  std::size_t col = 0;
  /// The middle of each gap in that column, ascending. Empty for most data. Several sampled rows
  /// lie on each side of each.
  std::vector<double> middles;
};

/// `sample` is row-major, and may hold values that are not finite. Only the column with the widest
/// spread around `centre` is examined.
Gaps find_gaps(const double* sample, Shape shape, const std::vector<double>& centre);

}  // namespace warpknn
