// A k-d tree (Friedman, Bentley and Finkel, 1977) of mapped rows, in the l2 or the l1 norm.
//
// Each node has the box that bounds its rows, and is split at the median of its widest column. So
// the tree adapts to clusters of any size and to columns of any scale. A search visits the nearer
// child first, and skips a node whose box is farther than the neighbours found so far.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "cpu/exact_index/exact_index.h"

namespace warpknn::cpu {

/// Takes the ascending `rows` of dense `data`, of which there is at least one.
std::unique_ptr<ExactIndex> make_kd_tree(const Dataset& data, std::vector<Row> rows,
                                         Workers& workers);

/// What a tree takes for each row, while it is built and afterwards.
constexpr std::size_t kd_tree_row_bytes(std::size_t cols) { return 12 * cols + 24; }

}  // namespace warpknn::cpu
