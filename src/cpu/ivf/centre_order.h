// Numbers the centres of k-means so that near ones tend to have near numbers.
//
// Rows are stored, and worked through, in the order of their IVF lists. In this order the lists
// that one list's rows probe, or take their neighbours from, are mostly still in the cache from the
// lists before it.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "core/base/types.h"

namespace warpknn::cpu {

/// The numbers below `count`, in that order. `squared(a, b)` is the squared distance between two
/// centres, and is never NaN.
std::vector<Row> order_centres(std::size_t count, const std::function<float(Row, Row)>& squared);

}  // namespace warpknn::cpu
