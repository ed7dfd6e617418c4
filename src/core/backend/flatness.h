// Figures that tell, from a finished beam search alone, how likely it is to have missed.
//
// Around a query that is like the rows, distances rise steeply: its neighbours are much nearer than
// the rows that come next, and far nearer than the random rows at which the search began. Around an
// outlier, a query between clusters, or one whose search has stopped in the wrong place, many rows
// are about equally far, and the search has little to guide it. Flatness runs from 0 for the first
// kind to 1 for the second. Only calibration gives it a meaning in terms of recall.
#pragma once

#include <cmath>
#include <cstdint>

#include "core/base/types.h"

namespace warpknn {

struct Flatness {
  /// From the nearest rows and the next ones. It does not depend on the rest of the data, so it
  /// shows a hard cluster however far that lies from the others.
  float local = 0;
  /// From those and the starts, which tells easy queries from hard ones better as a rule.
  float overall = 0;
};

/// Flatness reads this many entries of the final list, and averages the nearest of them.
constexpr std::uint32_t kFlatnessEntries = 16;
constexpr std::uint32_t kFlatnessNearest = 10;

/// The entry of a list of `itopk` that stands for the starts, once a beam search has scored
/// `starts` rows.
WARPKNN_SHARED constexpr std::uint32_t start_entry(std::uint32_t starts, std::uint32_t itopk) {
  const std::uint32_t eighth = (starts - 1) / 8;
  return eighth < itopk ? eighth : itopk - 1;
}

/// `score_at(i)` is the squared distance of entry i of a final list of `itopk`, and `start` that of
/// its `start_entry` before the first iteration. An empty slot is infinitely far.
template <typename T, typename ScoreAt>
WARPKNN_SHARED Flatness flatness(ScoreAt score_at, std::uint32_t itopk, T start) {
  const std::uint32_t nearest = itopk < kFlatnessNearest ? itopk : kFlatnessNearest;
  T mean = 0;
  for (std::uint32_t i = 0; i < nearest; ++i) mean += score_at(i) / static_cast<T>(nearest);
  const T local = mean / score_at((itopk < kFlatnessEntries ? itopk : kFlatnessEntries) - 1);
  // Copies of the query give NaN, and nothing is steeper than they are.
  const auto bounded = [](T value) {
    return static_cast<float>(value >= 0 ? (value < 1 ? value : 1) : 0);
  };
  // The first ratio varies much less than the second, so it takes the higher power.
  return {bounded(local), bounded(local * local * std::sqrt(mean / start))};
}

}  // namespace warpknn
