// From a line of scores to the few sorted candidates that a list can take.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "cpu/simd/kernels.h"
#include "cpu/simd/vector.h"
#include "cpu/tuning.h"

namespace warpknn::cpu::simd {

template <class W>
class Select {
  using Floats = typename W::Floats;
  using Ints = typename W::Ints;
  using Longs = typename W::Longs;

 public:
  static WARPKNN_INLINE std::size_t run(const Line& line, Candidate* out) {
    pad(line.scores);
    const std::size_t passing = count(line.scores, line.limit);
    if (passing == 0) return 0;
    const float limit = passing > tolerated(line) ? tighten(line) : line.limit;

    Candidate found[kBlockRows + kMaxLanes];
    const std::size_t size = collect(line, limit, found);
    if (size <= kCountingSortLimit) {
      sort_by_counting({found, size}, out);
    } else {
      std::sort(out, std::copy_n(found, size, out));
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
    std::pair<float, float> both = {least[0], greatest[0]};
    WARPKNN_UNROLL
    for (std::size_t i = 1; i < W::kLanes; ++i) {
      both = {std::min<float>(both.first, +least[i]), std::max<float>(both.second, +greatest[i])};
    }
    return {std::max(both.first, 0.0F), both.second};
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

  /// A bit for each of up to `kMaskBits` scores, set if it is within the limit.
  static WARPKNN_INLINE std::uint32_t mask(Span<float> scores, float limit) {
    Ints bits;
    number_lanes(bits, LanesOf<Ints>{});
    bits = (Ints{} + 1) << bits;
    Ints passing = {};
    for (std::size_t i = 0; i < scores.size(); i += W::kLanes, bits <<= W::kLanes) {
      Floats values;
      load(values, &scores[i]);
      passing |= (values <= limit) & bits;
    }
    return static_cast<std::uint32_t>(sum(passing));
  }

  static WARPKNN_INLINE std::size_t collect(const Line& line, float limit, Candidate* found) {
    std::size_t size = 0;
    for (std::size_t first = 0; first < line.scores.size(); first += kMaskBits) {
      std::uint32_t bits = mask(line.scores.slice(first, kMaskBits), limit);
      for (; bits != 0; bits &= bits - 1) {
        const std::size_t i = first + __builtin_ctz(bits);
        found[size++] = Candidate::make(line.scores[i], line.rows[i]);
      }
    }
    return size;
  }

  /// Puts each candidate after as many as are below it. Real candidates have no sign bit.
  static WARPKNN_INLINE void sort_by_counting(Span<Candidate> found, Candidate* out) {
    for (std::size_t first = 0; first < found.size(); first += W::kHalf) {
      Longs keys;
      Longs ranks = {};
      load(keys, &found[first]);
      for (const Candidate other : found) ranks -= keys > static_cast<std::int64_t>(other.bits);
      std::int64_t places[W::kHalf];
      store(places, ranks);
      const Span<Candidate> group = found.slice(first, W::kHalf);
      for (std::size_t i = 0; i < group.size(); ++i) out[places[i]] = group[i];
    }
  }
};

}  // namespace warpknn::cpu::simd
