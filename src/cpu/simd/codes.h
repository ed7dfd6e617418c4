// The kernels behind cpu/data/int8_codes.h, which round rows to integers and score them, and the
// one that reduces a query. `Kernels` states their contracts.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "core/base/buffer.h"
#include "cpu/simd/integers.h"
#include "cpu/simd/kernels.h"
#include "cpu/simd/vector.h"
#include "cpu/tuning.h"

namespace warpknn::cpu::simd {

template <class W>
WARPKNN_INLINE float reduce_query(const DoubleReduction reduction, const double* mapped,
                                  Span<float> out) {
  using Doubles = typename W::Doubles;
  constexpr double kLimit = kGreatestReduced;
  Doubles sizes = {};
  std::size_t col = 0;
  for (; col + W::kLanes <= out.size(); col += W::kLanes) {
    Doubles halves[2];
    WARPKNN_UNROLL
    for (std::size_t half = 0; half < 2; ++half) {
      Doubles values;
      Doubles centre;
      load(values, mapped + col + half * W::kHalf);
      load(centre, reduction.centre + col + half * W::kHalf);
      values = (values - centre) * reduction.factor;
      values = values < kLimit ? values : Doubles{} + kLimit;
      halves[half] = values > -kLimit ? values : Doubles{} - kLimit;
      values = halves[half] > -halves[half] ? halves[half] : -halves[half];
      sizes = values > sizes ? values : sizes;
    }
    typename W::Floats rounded;
    narrow(rounded, halves);
    store(&out[col], rounded);
  }
  double largest = 0;
  for (std::size_t i = 0; i < W::kHalf; ++i) largest = std::max(largest, double{sizes[i]});
  for (; col < out.size(); ++col) {
    const double value =
        std::clamp((mapped[col] - reduction.centre[col]) * reduction.factor, -kLimit, kLimit);
    out[col] = static_cast<float>(value);
    largest = std::max(largest, std::abs(value));
  }
  return static_cast<float>(largest);
}

/// Rounds `values` to multiples of `step`, as integers of type `Code`.
template <class W, class Code>
WARPKNN_INLINE CodeScale code(Span<const float> values, float step, Code* out) {
  using Floats = typename W::Floats;
  const float inverse = step > 0 ? 1 / step : 0;
  typename W::Doubles squares[2] = {};
  for (std::size_t col = 0; col < values.size(); col += W::kLanes) {
    Floats scaled;
    load(scaled, &values[col]);
    scaled = scaled * inverse + (scaled < 0 ? Floats{} - 0.5F : Floats{} + 0.5F);
    std::int32_t lanes[W::kLanes];
    store(lanes, __builtin_convertvector(scaled, typename W::Ints));
    WARPKNN_UNROLL
    for (std::size_t i = 0; i < W::kLanes; ++i) out[col + i] = static_cast<Code>(lanes[i]);
    WARPKNN_UNROLL
    for (std::size_t half = 0; half < 2; ++half) {
      typename W::Doubles wide;
      widen(wide, lanes + half * W::kHalf);
      squares[half] += wide * wide;
    }
  }
  return {step, static_cast<float>(sum(squares[0] + squares[1]) * step * step)};
}

template <class W>
class ScoreCodes {
 public:
  static WARPKNN_INLINE void run(const CodeTable table, const CodedQuery query, Rows rows,
                                 Candidate* out) {
    const std::size_t ahead = ceil_div(kPrefetchedCodes, table.stride);
    for (const Row row : rows.slice(0, ahead)) prefetch(table.row(row), table.stride);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const Row next = rows[std::min(i + ahead, rows.size() - 1)];
      const float product = dot(query.values, {table.row(rows[i]), table.stride}, table.row(next));
      const CodeScale scale = table.scale(rows[i]);
      const float norms = query.scale.squared + scale.squared;
      out[i] = Candidate::make(norms - 2 * query.scale.step * scale.step * product, rows[i]);
    }
  }

 private:
  static constexpr std::size_t kColumns = 2 * W::kLanes;
  static_assert(kCodeBlock % kColumns == 0 && kCodeChunk % kCodeBlock == 0);
  static_assert(kCodeChunk / W::kLanes * INT8_MAX * INT16_MAX <= INT32_MAX);

  /// Prefetches `next` meanwhile. The query's zeros cancel the bytes after the row's columns.
  static WARPKNN_INLINE float dot(const std::int16_t* query, Span<const std::int8_t> row,
                                  const std::int8_t* next) {
    typename W::Floats total = {};
    for (std::size_t col = 0; col < row.size();) {
      typename W::Ints sums = {};
      for (const std::size_t end = std::min(col + kCodeChunk, row.size()); col < end;
           col += kCodeBlock) {
        __builtin_prefetch(next + col);
        WARPKNN_UNROLL
        for (std::size_t i = 0; i < kCodeBlock; i += kColumns) {
          add_products(sums, query + col + i, &row[col + i]);
        }
      }
      total += __builtin_convertvector(sums, typename W::Floats);
    }
    return sum(total);
  }
};

}  // namespace warpknn::cpu::simd
