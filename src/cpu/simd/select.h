// Implements `Kernels::select` and `select_within`, which pick from a line of scores the few that
// candidate lists can take. If too many pass for `select`, it first lowers the limit by bisection.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>

#include "cpu/simd/insert.h"
#include "cpu/simd/kernels.h"
#include "cpu/simd/masks.h"
#include "cpu/simd/vector.h"
#include "cpu/tuning.h"

namespace warpknn::cpu::simd {

template <class W>
class Select {
  using Floats = typename W::Floats;
  using Ints = typename W::Ints;
  using Words = typename W::Words;

  /// A score passes if it is within the higher of its line's limit and its column's.
  struct EitherLimit {
    float of_line;
    const float* of_columns;
  };

 public:
  static WARPKNN_INLINE std::size_t run(const Line& line, std::uint32_t* passing) {
    pad(line.scores);
    // A list with no limit yet would take every score.
    const bool crowded = line.limit == kNoLimit && line.scores.size() > tolerated(line);
    const std::size_t size =
        crowded ? line.scores.size() : collect(line.scores, line.limit, passing);
    return size > tolerated(line) ? collect(line.scores, tighten(line), passing) : size;
  }

  static WARPKNN_INLINE std::size_t within(const Line& line, const float* limits,
                                           std::uint32_t* passing) {
    pad(line.scores);
    const EitherLimit either = {line.limit, limits};
    if constexpr (kHasMasks<W>) {
      return compress(line.scores, either, passing);
    } else {
      return collect_by_lane(line.scores, either, passing);
    }
  }

 private:
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();
  static constexpr std::size_t kMaskBits = 32;
  static constexpr int kBisections = 12;

  /// Inserting this many candidates costs less than another attempt to thin them.
  static WARPKNN_INLINE std::size_t tolerated(const Line& line) {
    return line.width +
           (is_short_list<W>(line.width) ? std::min(line.width, kRegisterSlots) : line.width / 4) +
           2;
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
    Floats most = {};
    for (std::size_t i = 0; i < line.scores.size(); i += W::kLanes) {
      Floats values;
      load(values, &line.scores[i]);
      least = values < least ? values : least;
      values = values <= line.limit ? values : Floats{};
      most = values > most ? values : most;
    }
    return {std::max(-greatest(Floats(-least)), 0.0F), greatest(most)};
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
  static WARPKNN_INLINE std::size_t collect(Span<float> scores, float limit, std::uint32_t* out) {
    if constexpr (kHasMasks<W>) {
      return any_passes(scores, limit) ? compress(scores, limit, out) : 0;
    } else {
      return collect_by_lane(scores, limit, out);
    }
  }

  static WARPKNN_INLINE bool any_passes(Span<float> scores, float limit) {
    Floats least = Floats{} + kInfinity;
    for (std::size_t i = 0; i < scores.size(); i += W::kLanes) {
      Floats values;
      load(values, &scores[i]);
      least = values < least ? values : least;
    }
    return lanes_at_most(least, Floats(Floats{} + limit)) != 0;
  }

  /// The limits of the columns from `first` on, which have one in common or else one each.
  static WARPKNN_INLINE void load_limits(Floats& to, float limit, std::size_t /*first*/) {
    to = Floats{} + limit;
  }
  static WARPKNN_INLINE void load_limits(Floats& to, EitherLimit limits, std::size_t first) {
    load(to, limits.of_columns + first);
    const Floats of_line = Floats{} + limits.of_line;
    to = to > of_line ? to : of_line;
  }

  /// Has no branch that depends on a score.
  template <class Limits>
  static WARPKNN_INLINE std::size_t compress(Span<float> scores, Limits limits,
                                             std::uint32_t* out) {
    std::size_t size = 0;
    for (std::size_t i = 0; i < scores.size(); i += W::kLanes) {
      Floats values;
      load(values, &scores[i]);
      Floats limit;
      load_limits(limit, limits, i);
      const unsigned mask = lanes_at_most(values, limit);
      Words lanes;
      list_lanes(lanes, mask);
      store(out + size, Words(lanes + static_cast<std::uint32_t>(i)));
      size += __builtin_popcount(mask);
    }
    return size;
  }

  /// Each lane gathers one bit from each vector, so that nothing moves between lanes.
  template <class Limits>
  static WARPKNN_INLINE std::size_t collect_by_lane(Span<float> scores, Limits limits,
                                                    std::uint32_t* out) {
    std::size_t size = 0;
    for (std::size_t first = 0; first < scores.size(); first += kMaskBits * W::kLanes) {
      const Span<float> part = scores.slice(first, kMaskBits * W::kLanes);
      Words masks = {};
      for (std::size_t i = ceil_div(part.size(), W::kLanes); i-- > 0;) {
        Floats values;
        load(values, &part[i * W::kLanes]);
        Floats limit;
        load_limits(limit, limits, first + i * W::kLanes);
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
};

}  // namespace warpknn::cpu::simd
