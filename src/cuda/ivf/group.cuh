// Rows sorted by cell.
#pragma once

#include <cstdint>
#include <vector>

#include "core/base/types.h"
#include "cuda/runtime/buffer.cuh"

namespace warpknn::cuda {

/// A cell's number, or any other label by which rows are grouped.
using Cell = std::uint32_t;

struct Groups {
  Buffer<Row> rows;    ///< by cell, and within a cell in the order given
  Buffer<Row> starts;  ///< where each cell begins in `rows`, and then its size
};

/// `labels` has the cell, below `cells`, of each of `rows`.
Groups group_by_cell(Context& context, const Buffer<Row>& rows, const Cell* labels,
                     std::size_t cells);

}  // namespace warpknn::cuda
