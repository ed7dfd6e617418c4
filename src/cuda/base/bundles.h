// Cuts an output whose rows differ in length into *batches*: runs of consecutive rows that fit the
// device's memory together. The batches cover every row once, in order. Plain C++.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/base/types.h"

namespace warpknn::cuda {

/// Consecutive rows of an output that are worked on together.
struct RowBatch {
  Range rows;
  std::size_t items = 0;
};

/// Cuts rows with these `lengths` into batches of at most `capacity` items, or of one longer row.
inline std::vector<RowBatch> batch_rows(const std::vector<std::uint32_t>& lengths,
                                        std::size_t capacity) {
  std::vector<RowBatch> batches;
  for (Row row = 0; row < lengths.size(); ++row) {
    if (batches.empty() || batches.back().items + lengths[row] > capacity)
      batches.push_back({{row, row}});
    ++batches.back().rows.end;
    batches.back().items += lengths[row];
  }
  return batches;
}

}  // namespace warpknn::cuda
