// The register-tiled product of packed rows, which implements `Kernels::multiply`.
//
// A dot product is summed column by column within a slab, and then slab by slab, and the norms join
// it only at the end. So a pair's score is the same in every tile and in both directions. In l1 and
// l0 the same tiles sum differences, and square the sum.
#pragma once

#include <algorithm>
#include <cstddef>

#include "cpu/simd/kernels.h"
#include "cpu/simd/norms.h"
#include "cpu/simd/vector.h"
#include "cpu/tuning.h"

namespace warpknn::cpu::simd {

/// A place in a matrix of scores.
struct Corner {
  std::size_t row = 0;
  std::size_t col = 0;
};

/// The arithmetic of a Tile of floats.
template <class W, Norm N>
struct FloatTerms {
  using Floats = typename W::Floats;
  using Sums = Floats;
  static constexpr std::size_t kRows = kTileRows;
  static constexpr std::size_t kVectors = kTileVectors;

  static WARPKNN_INLINE void load_right(Sums& to, const float* right) { load(to, right); }

  static WARPKNN_INLINE void add(Sums& sums, const Sums& right, const float* left) {
    if constexpr (N == Norm::l2) {
      sums += right * *left;
    } else {
      add_difference<N>(sums, Floats(right - *left));
    }
  }

  /// The scores of one row, from the sums over all the slabs.
  static WARPKNN_INLINE void score(Floats& to, const Sums& sums, const Product& product,
                                   Corner at) {
    if constexpr (N == Norm::l2) {
      load(to, product.right.norms + at.col);
      to = (to + product.left.norms[at.row]) - 2.0F * sums;
    } else {
      to = sums * sums;
      // Only a clamped query of millions of columns can overflow.
      if (N == Norm::l1) to = to < kNoLimit ? to : Floats{} + kNoLimit;
    }
  }
};

/// `Terms::kRows` rows by `Vectors` vectors of a Product.
template <class W, class Terms, std::size_t Vectors = Terms::kVectors>
class Tile {
  using Sums = typename Terms::Sums;
  static constexpr std::size_t kRows = Terms::kRows;
  static_assert(W::kLanes % kRows == 0, "a tile's rows lie in one panel");

 public:
  /// Computes the tile at `corner`, cut down to `vectors` if those are fewer.
  static WARPKNN_INLINE void run(const Product& product, Corner corner, std::size_t vectors) {
    if constexpr (Vectors > 1) {
      if (vectors < Vectors) return Tile<W, Terms, Vectors - 1>::run(product, corner, vectors);
    }
    Sums dots[kRows][Vectors] = {};
    accumulate(dots, product, corner);
    write(dots, product, corner);
  }

 private:
  static WARPKNN_INLINE void accumulate(Sums (&dots)[kRows][Vectors], const Product& product,
                                        Corner corner) {
    const std::size_t depth = round_up(product.depth, W::kLanes);
    const std::size_t lane = corner.row % W::kLanes;
    const float* left = product.left.values + (corner.row - lane) * depth + lane;
    const float* right = product.right.values + corner.col * depth;
    const float* const end = right + product.depth * W::kLanes;
    do {
      Sums columns[Vectors];
      WARPKNN_UNROLL
      for (std::size_t v = 0; v < Vectors; ++v)
        Terms::load_right(columns[v], right + v * depth * W::kLanes);
      WARPKNN_UNROLL
      for (std::size_t r = 0; r < kRows; ++r) {
        WARPKNN_UNROLL
        for (std::size_t v = 0; v < Vectors; ++v) Terms::add(dots[r][v], columns[v], left + r);
      }
      left += W::kLanes;
      right += W::kLanes;
    } while (right != end);
  }

  static WARPKNN_INLINE void write(Sums (&dots)[kRows][Vectors], const Product& product,
                                   Corner corner) {
    WARPKNN_UNROLL
    for (std::size_t r = 0; r < kRows; ++r) {
      float* const out = product.scores.line(corner.row + r).data() + corner.col;
      WARPKNN_UNROLL
      for (std::size_t v = 0; v < Vectors; ++v) {
        Sums sums = dots[r][v];
        if (!product.first) {
          Sums before;
          load(before, out + v * W::kLanes);
          sums += before;
        }
        if (product.last) {
          typename W::Floats scores;
          Terms::score(scores, sums, product, {corner.row + r, corner.col + v * W::kLanes});
          store(out + v * W::kLanes, scores);
        } else {
          store(out + v * W::kLanes, sums);
        }
      }
    }
  }
};

/// Copies the square of `W::kLanes` by `W::kLanes` scores at `corner` to its place in the
/// transpose.
template <class W>
WARPKNN_INLINE void transpose_square(const Scores& from, const Scores& to, Corner corner) {
  typename W::Floats square[W::kLanes];
  WARPKNN_UNROLL
  for (std::size_t i = 0; i < W::kLanes; ++i) {
    load(square[i], from.line(corner.row + i).data() + corner.col);
  }
  store_transposed(to.line(corner.col).data() + corner.row, to.stride, square);
}

template <class W>
WARPKNN_INLINE void mirror(const Product& product) {
  for (std::size_t col = 0; col < product.right.rows; col += W::kLanes) {
    for (std::size_t row = col + W::kLanes; row < product.left.rows; row += W::kLanes) {
      transpose_square<W>(product.scores, product.scores, {row, col});
    }
  }
}

/// A strip of `right` stays in the first-level cache while all of `left` passes it. `product` is
/// passed by value, so that the compiler knows that storing a score cannot change it.
template <class W, class Terms>
WARPKNN_INLINE void multiply(const Product product) {
  constexpr std::size_t kRows = Terms::kRows;
  for (std::size_t col = 0; col < product.right.rows; col += Terms::kVectors * W::kLanes) {
    for (std::size_t row = product.symmetric ? col : 0; row < product.left.rows; row += kRows) {
      const std::size_t end =
          product.symmetric ? std::min(product.right.rows, row + 1) : product.right.rows;
      Tile<W, Terms>::run(product, {row, col}, ceil_div(end - col, W::kLanes));
    }
  }
  if (product.symmetric && product.last) mirror<W>(product);
}

template <class W>
WARPKNN_INLINE void multiply_floats(const Product product) {
  if (product.norm == Norm::l2) multiply<W, FloatTerms<W, Norm::l2>>(product);
  if (product.norm == Norm::l1) multiply<W, FloatTerms<W, Norm::l1>>(product);
  if (product.norm == Norm::l0) multiply<W, FloatTerms<W, Norm::l0>>(product);
}

}  // namespace warpknn::cpu::simd
