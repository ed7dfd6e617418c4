// Multiplies 16-bit by 8-bit integers into 32-bit sums, for scoring int8 codes. The compiler's
// vector types cannot express that well, so this is the one file that uses intrinsics.
#pragma once

#include <cstdint>

#include "cpu/simd/vector.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace warpknn::cpu::simd {

// Each `add_products` multiplies two `words` by two `bytes` for each lane of `sums`, and adds the
// products. The wide ones cannot be forced inline, since the templates that call them have no
// instruction set of their own.

#ifdef __x86_64__

WARPKNN_INLINE void add_products(Bits128::Ints& sums, const std::int16_t* words,
                                 const std::int8_t* bytes) {
  __m128i left;
  load(left, words);
  long long packed = 0;
  load(packed, bytes);
  const __m128i narrow = _mm_cvtsi64_si128(packed);
  const __m128i right = _mm_srai_epi16(_mm_unpacklo_epi8(narrow, narrow), 8);
  sums += reinterpret_cast<Bits128::Ints>(_mm_madd_epi16(left, right));
}

inline __attribute__((target("avx2"))) void add_products(Bits256::Ints& sums,
                                                         const std::int16_t* words,
                                                         const std::int8_t* bytes) {
  __m256i left;
  __m128i right;
  load(left, words);
  load(right, bytes);
  sums += reinterpret_cast<Bits256::Ints>(_mm256_madd_epi16(left, _mm256_cvtepi8_epi16(right)));
}

inline __attribute__((target("avx512f,avx512bw"))) void add_products(Bits512::Ints& sums,
                                                                     const std::int16_t* words,
                                                                     const std::int8_t* bytes) {
  __m512i left;
  __m256i right;
  load(left, words);
  load(right, bytes);
  sums += reinterpret_cast<Bits512::Ints>(_mm512_madd_epi16(left, _mm512_cvtepi8_epi16(right)));
}

#else

WARPKNN_INLINE void add_products(Bits128::Ints& sums, const std::int16_t* words,
                                 const std::int8_t* bytes) {
  using Words = std::int16_t __attribute__((vector_size(16)));
  using Bytes = std::int8_t __attribute__((vector_size(8)));
  using Products = std::int32_t __attribute__((vector_size(32)));
  Words left;
  Bytes right;
  load(left, words);
  load(right, bytes);
  const Products products =
      __builtin_convertvector(left, Products) *
      __builtin_convertvector(__builtin_convertvector(right, Words), Products);
  sums += Bits128::Ints{products[0], products[1], products[2], products[3]} +
          Bits128::Ints{products[4], products[5], products[6], products[7]};
}

#endif

}  // namespace warpknn::cpu::simd
