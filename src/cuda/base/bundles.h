// Cuts an output whose rows differ in length into *bundles*: runs of consecutive rows that fit the
// device's memory together. The bundles cover every row once, in order. Plain C++.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/base/types.h"

namespace warpknn::cuda {

/// Consecutive rows of an output that are worked on together.
struct Bundle {
  Range rows;
  std::size_t items = 0;
};

/// Cuts rows with these `lengths` into bundles of at most `capacity` items, or of one longer row.
inline std::vector<Bundle> bundle_rows(const std::vector<std::uint32_t>& lengths,
                                       std::size_t capacity) {
  std::vector<Bundle> bundles;
  for (Row row = 0; row < lengths.size(); ++row) {
    if (bundles.empty() || bundles.back().items + lengths[row] > capacity)
      bundles.push_back({{row, row}});
    ++bundles.back().rows.end;
    bundles.back().items += lengths[row];
  }
  return bundles;
}

}  // namespace warpknn::cuda
