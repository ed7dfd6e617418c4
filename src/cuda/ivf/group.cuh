// Rows sorted by cell.
#pragma once

#include <cstdint>
#include <vector>

#include "core/base/types.h"
#include "cuda/runtime/buffer.cuh"

namespace warpknn::cuda {

/// A cell's number, or any other label by which rows are grouped.
using ListId = std::uint32_t;

struct Groups {
  Buffer<Row> rows;    ///< by cell, and within a cell in the order given
  Buffer<Row> starts;  ///< where each cell begins in `rows`, and then its size
};

/// `labels` has the cell, below `ivf_lists`, of each of `rows`.
Groups group_by_ivf_list(Context& context, const Buffer<Row>& rows, const ListId* labels,
                         std::size_t ivf_lists);

}  // namespace warpknn::cuda
