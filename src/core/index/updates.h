// Which changes to an index may be put off.
//
// Linking added rows into the graph, and relinking it around removed ones, take time in proportion
// to the whole index. So a few changed rows are left *pending*, and each search makes up for them
// (core/verbs/index_searcher.h).
#pragma once

#include <cstddef>
#include <vector>

#include "core/index/index.h"

namespace warpknn {

/// The most added rows, and the most removed ones, that may be pending beside a graph of `rows`.
/// The square root balances what they cost each search against the work that is put off.
std::size_t most_pending_rows(std::size_t rows);

/// Whether none of the ascending `rows` is far larger than the linked ones. Such a row decides how
/// all are scaled (core/metric/scaling.h), so adding or removing it cannot be put off.
bool keeps_scale(const Index& index, const std::vector<Row>& rows);

}  // namespace warpknn
