// Binary search in device code, like std::partition_point. Each lane searches by itself.
#pragma once

#include <cstdint>

#include "core/base/types.h"

namespace warpknn::cuda {

/// The first number in `range` for which `is_before` is false, as it must be for all later ones.
template <typename Test>
__device__ inline std::uint32_t partition_point(Range range, Test is_before) {
  while (range.size() > 0) {
    const std::uint32_t middle = range.begin + range.size() / 2;
    range = is_before(middle) ? Range{middle + 1, range.end} : Range{range.begin, middle};
  }
  return range.begin;
}

}  // namespace warpknn::cuda
