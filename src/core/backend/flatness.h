// A figure that tells, from a finished walk alone, how likely that walk is to have missed.
//
// Around a query that is like the rows, distances rise steeply: its neighbours are much nearer than
// the rows that come next, and far nearer than the random rows at which the walk began. Around an
// outlier, a query between clusters, or one whose walk has stopped in the wrong place, many rows
// are about equally far, and the walk has little to guide it. Flatness runs from 0 for the first
// kind to 1 for the second. Only calibration gives it a meaning in terms of recall.
#pragma once

#include <cmath>
#include <cstdint>

#include "core/base/types.h"

namespace warpknn {

/// Flatness reads this many entries of the final list, and averages the nearest of them.
constexpr std::uint32_t kFlatnessEntries = 16;
constexpr std::uint32_t kFlatnessNearest = 10;

/// The entry of a list of `itopk` that stands for the starts, once a walk has scored `starts` rows.
WARPKNN_SHARED constexpr std::uint32_t start_entry(std::uint32_t starts, std::uint32_t itopk) {
  const std::uint32_t eighth = (starts - 1) / 8;
  return eighth < itopk ? eighth : itopk - 1;
}

/// `score_at(i)` is the squared distance of entry i of a final list of `itopk`, and `start` that of
/// its `start_entry` before the first iteration. An empty slot is infinitely far.
template <typename T, typename ScoreAt>
WARPKNN_SHARED float flatness(ScoreAt score_at, std::uint32_t itopk, T start) {
  const std::uint32_t nearest = itopk < kFlatnessNearest ? itopk : kFlatnessNearest;
  T mean = 0;
  for (std::uint32_t i = 0; i < nearest; ++i) mean += score_at(i) / static_cast<T>(nearest);
  const T local = mean / score_at((itopk < kFlatnessEntries ? itopk : kFlatnessEntries) - 1);
  // The first ratio varies much less than the second, so it takes the higher power.
  const auto value = static_cast<float>(local * local * std::sqrt(mean / start));
  // Copies of the query give NaN, and nothing is steeper than they are.
  if (std::isnan(value)) return 0;
  return value < 1 ? value : 1;
}

}  // namespace warpknn
