// Implements `Kernels::select`: picks from a line of scores the few that a candidate list can take,
// and sorts them. If too many pass the list's limit, a lower limit is first found by bisection.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>

#include "cpu/simd/kernels.h"
#include "cpu/simd/vector.h"
#include "cpu/tuning.h"

namespace warpknn::cpu::simd {

template <class W>
class Select {
  using Floats = typename W::Floats;
  using Ints = typename W::Ints;
  using Words = typename W::Words;

 public:
  static WARPKNN_INLINE std::size_t run(const Line& line, Candidate* out) {
    pad(line.scores);
    std::uint32_t passing[kBlockRows];
    // A list with no limit yet would take every score.
    const bool crowded = line.limit == kNoLimit && line.scores.size() > tolerated(line);
    std::size_t size = crowded ? line.scores.size() : collect(line.scores, line.limit, passing);
    if (size == 0) return 0;
    if (size > tolerated(line)) size = collect(line.scores, tighten(line), passing);

    const Span<const std::uint32_t> columns(passing, size);
    if (size > kCountingSortLimit || !sort_by_counting(line, columns, out)) {
      for (std::size_t i = 0; i < size; ++i) out[i] = candidate(line, columns[i]);
      std::sort(out, out + size);
    }
    return size;
  }

 private:
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();
  static constexpr std::size_t kMaskBits = 32;
  static constexpr int kBisections = 12;

  /// Sorting this many candidates costs less than another attempt to thin them.
  static WARPKNN_INLINE std::size_t tolerated(const Line& line) {
    return line.width + line.width / 4 + 2;
  }

  /// Fills the last vector with infinity.
  static WARPKNN_INLINE void pad(Span<float> scores) {
    const std::size_t used = scores.size() % W::kLanes;
    if (used == 0) return;
    Floats last;
    load(last, scores.end() - used);
    keep_lanes(last, used, kInfinity);
    store(scores.end() - used, last);
  }

  static WARPKNN_INLINE std::size_t count(Span<float> scores, float limit) {
    Ints passing = {};
    for (std::size_t i = 0; i < scores.size(); i += W::kLanes) {
      Floats values;
      load(values, &scores[i]);
      passing -= values <= limit;
    }
    return static_cast<std::size_t>(sum(passing));
  }

  /// The least and the greatest of the scores within the limit, neither below zero.
  static WARPKNN_INLINE std::pair<float, float> extremes(const Line& line) {
    Floats least = Floats{} + line.limit;
    Floats greatest = {};
    for (std::size_t i = 0; i < line.scores.size(); i += W::kLanes) {
      Floats values;
      load(values, &line.scores[i]);
      least = values < least ? values : least;
      values = values <= line.limit ? values : Floats{};
      greatest = values > greatest ? values : greatest;
    }
    float low = least[0];
    float high = greatest[0];
    WARPKNN_UNROLL
    for (std::size_t i = 1; i < W::kLanes; ++i) {
      low = std::min(low, float{least[i]});
      high = std::max(high, float{greatest[i]});
    }
    return {std::max(low, 0.0F), high};
  }

  /// A lower limit that at least `line.width` scores still pass.
  static WARPKNN_INLINE float tighten(const Line& line) {
    auto [low, high] = extremes(line);
    if (line.width == 1) return low;
    for (int step = 0; step < kBisections; ++step) {
      const float middle = low + (high - low) / 2;
      const std::size_t passing = count(line.scores, middle);
      if (passing >= line.width && passing <= tolerated(line)) return middle;
      high = passing < line.width ? high : middle;
      low = passing < line.width ? middle : low;
    }
    return high;
  }

  /// Writes the columns whose scores are within the limit, in no order, and returns their number.
  /// Each lane gathers one bit from each vector, so that nothing moves between lanes.
  static WARPKNN_INLINE std::size_t collect(Span<float> scores, float limit, std::uint32_t* out) {
    std::size_t size = 0;
    for (std::size_t first = 0; first < scores.size(); first += kMaskBits * W::kLanes) {
      const Span<float> part = scores.slice(first, kMaskBits * W::kLanes);
      Words masks = {};
      for (std::size_t i = ceil_div(part.size(), W::kLanes); i-- > 0;) {
        Floats values;
        load(values, &part[i * W::kLanes]);
        masks = masks + masks - reinterpret_cast<Words>(values <= limit);
      }
      WARPKNN_UNROLL
      for (std::size_t lane = 0; lane < W::kLanes; lane += 2) {
        std::uint64_t bits = masks[lane] | std::uint64_t{masks[lane + 1]} << kMaskBits;
        for (; bits != 0; bits &= bits - 1) {
          const unsigned bit = __builtin_ctzll(bits);
          out[size++] = first + bit % kMaskBits * W::kLanes + lane + bit / kMaskBits;
        }
      }
    }
    return size;
  }

  static WARPKNN_INLINE Candidate candidate(const Line& line, std::size_t column) {
    return Candidate::make(line.scores[column], line.rows[column]);
  }

  /// Sorts by counting, for each candidate, those that score less. Returns false if two scores tie,
  /// since they then land in the same place.
  static WARPKNN_INLINE bool sort_by_counting(const Line& line, Span<const std::uint32_t> columns,
                                              Candidate* out) {
    const std::size_t size = columns.size();
    Candidate found[kCountingSortLimit];
    float scores[kCountingSortLimit + kMaxLanes];
    for (std::size_t i = 0; i < size; ++i) {
      found[i] = candidate(line, columns[i]);
      scores[i] = found[i].score();
    }
    std::int32_t places[kCountingSortLimit + kMaxLanes];
    for (std::size_t first = 0; first < size; first += W::kLanes) {
      Floats keys;
      Ints below = {};
      load(keys, scores + first);
      for (std::size_t i = 0; i < size; ++i) below -= keys > scores[i];
      store(places + first, below);
    }
    std::size_t total = 0;
    for (std::size_t i = 0; i < size; ++i) {
      out[places[i]] = found[i];
      total += places[i];
    }
    return 2 * total == size * (size - 1);
  }
};

}  // namespace warpknn::cpu::simd
