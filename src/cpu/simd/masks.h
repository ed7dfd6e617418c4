// Comparisons as bit masks, and back, which the compiler's vector types cannot express. As in
// integers.h, these functions cannot be forced inline.
#pragma once

#include <array>
#include <cstdint>

#include "cpu/simd/vector.h"

#ifdef WARPKNN_WIDE_LEVELS
#include <immintrin.h>
#endif

namespace warpknn::cpu::simd {

/// Only the wide levels have these functions, and comparisons of 64-bit integers.
template <class W>
constexpr bool kHasMasks = W::kLanes > Bits128::kLanes;

/// Sets bit i if lane i is at most that of `limits`.
template <class Floats>
unsigned lanes_at_most(const Floats& values, const Floats& limits);

/// Writes the numbers of the bits that are set to the first lanes.
template <class Words>
void list_lanes(Words& to, unsigned mask);

/// Whether a lane of `a` equals that of `b`, as a mask that is not zero.
template <class Longs>
unsigned equal_lanes(const Longs& a, const Longs& b);

#ifdef WARPKNN_WIDE_LEVELS

/// For each mask of eight bits, the numbers of those that are set, a byte for each.
inline constexpr std::array<std::uint64_t, 256> kSetBits = [] {
  std::array<std::uint64_t, 256> table{};
  for (unsigned mask = 0; mask < table.size(); ++mask) {
    for (unsigned bit = 8; bit-- > 0;) {
      if ((mask >> bit & 1) != 0) table[mask] = table[mask] << 8 | bit;
    }
  }
  return table;
}();

template <>
inline WARPKNN_AVX2 unsigned lanes_at_most(const Bits256::Floats& values,
                                           const Bits256::Floats& limits) {
  return _mm256_movemask_ps(_mm256_cmp_ps(values, limits, _CMP_LE_OQ));
}

template <>
inline WARPKNN_AVX2 void list_lanes(Bits256::Words& to, unsigned mask) {
  const __m128i bytes = _mm_cvtsi64_si128(static_cast<long long>(kSetBits[mask]));
  to = reinterpret_cast<Bits256::Words>(_mm256_cvtepu8_epi32(bytes));
}

template <>
inline WARPKNN_AVX2 unsigned equal_lanes(const Bits256::Longs& a, const Bits256::Longs& b) {
  return _mm256_movemask_pd(reinterpret_cast<__m256d>(a == b));
}

template <>
inline WARPKNN_AVX512 unsigned lanes_at_most(const Bits512::Floats& values,
                                             const Bits512::Floats& limits) {
  return _mm512_cmp_ps_mask(values, limits, _CMP_LE_OQ);
}

template <>
inline WARPKNN_AVX512 void list_lanes(Bits512::Words& to, unsigned mask) {
  Bits512::Ints numbers;
  number_lanes(numbers, LanesOf<Bits512::Ints>{});
  // Merging, where zeroing would do, avoids a false dependency on some processors.
  const auto lanes = reinterpret_cast<__m512i>(numbers);
  to = reinterpret_cast<Bits512::Words>(_mm512_mask_compress_epi32(lanes, mask, lanes));
}

template <>
inline WARPKNN_AVX512 unsigned equal_lanes(const Bits512::Longs& a, const Bits512::Longs& b) {
  return _mm512_cmpeq_epi64_mask(reinterpret_cast<__m512i>(a), reinterpret_cast<__m512i>(b));
}

#endif

}  // namespace warpknn::cpu::simd
