// What one column adds to a distance in each norm, for both scores and distances in double.
#pragma once

#include <cmath>
#include <type_traits>

#include "core/base/types.h"
#include "cpu/simd/vector.h"

namespace warpknn::cpu::simd {

/// `Value` is a vector of columns or a single one.
template <Norm N, class Value>
WARPKNN_INLINE void add_difference(Value& sum, const Value& difference) {
  if constexpr (N == Norm::l2) {
    sum += difference * difference;
  } else if constexpr (N == Norm::l0) {
    sum = difference != 0 ? sum + 1 : sum;
  } else if constexpr (std::is_floating_point_v<Value>) {
    sum += std::abs(difference);
  } else {
    using Bits = decltype(sum < difference);
    const auto signs = reinterpret_cast<Bits>(-Value{});
    sum += reinterpret_cast<Value>(reinterpret_cast<Bits>(difference) & ~signs);
  }
}

}  // namespace warpknn::cpu::simd
