// Random numbers that are pure functions of a seed and a position. There is no generator with a
// state, so a result does not depend on the number of threads or on their timing.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/base/types.h"

namespace warpknn {

/// Derives 64 well-mixed bits from a seed and a value, with SplitMix64's constants.
WARPKNN_SHARED constexpr std::uint64_t mix(std::uint64_t seed, std::uint64_t value) {
  std::uint64_t bits = seed + (value + 1) * 0x9E3779B97F4A7C15ULL;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL;
  return bits ^ (bits >> 31);
}

/// A stratified sample of `count` distinct numbers below `population`. That range is cut into
/// `count` equal parts, and `draw[i]` comes from part i, so the sample ascends. Needs 0 < count <=
/// population.
struct Draw {
  std::uint64_t seed = 0;
  std::uint64_t count = 0;
  std::uint64_t population = 0;

  WARPKNN_SHARED constexpr Row operator[](std::uint64_t i) const {
    const std::uint64_t begin = i * population / count;
    const std::uint64_t end = (i + 1) * population / count;
    return static_cast<Row>(begin + (((mix(seed, i) >> 32) * (end - begin)) >> 32));
  }
};

/// All the numbers of a draw, ascending.
inline std::vector<Row> draw_all(Draw draw) {
  std::vector<Row> rows(draw.count);
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = draw[i];
  return rows;
}

/// Up to `size` of `population` numbers, ascending.
inline std::vector<Row> draw_sample(std::size_t size, std::size_t population, std::uint64_t seed) {
  return draw_all({seed, std::min(size, population), population});
}

}  // namespace warpknn
