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

/// `kTileRows` rows by `Vectors` vectors of a Product.
template <class W, Norm N, std::size_t Vectors>
class Tile {
  using Floats = typename W::Floats;
  static_assert(W::kLanes % kTileRows == 0, "a tile's rows lie in one panel");

 public:
  /// Computes the tile at `corner`, cut down to `vectors` if those are fewer.
  static WARPKNN_INLINE void run(const Product& product, Corner corner, std::size_t vectors) {
    if constexpr (Vectors > 1) {
      if (vectors < Vectors) return Tile<W, N, Vectors - 1>::run(product, corner, vectors);
    }
    Floats dots[kTileRows][Vectors] = {};
    accumulate(dots, product, corner);
    write(dots, product, corner);
  }

 private:
  static WARPKNN_INLINE void accumulate(Floats (&dots)[kTileRows][Vectors], const Product& product,
                                        Corner corner) {
    const std::size_t depth = round_up(product.depth, W::kLanes);
    const std::size_t lane = corner.row % W::kLanes;
    const float* left = product.left.values + (corner.row - lane) * depth + lane;
    const float* right = product.right.values + corner.col * depth;
    const float* const end = right + product.depth * W::kLanes;
    do {
      Floats columns[Vectors];
      WARPKNN_UNROLL
      for (std::size_t v = 0; v < Vectors; ++v) load(columns[v], right + v * depth * W::kLanes);
      WARPKNN_UNROLL
      for (std::size_t r = 0; r < kTileRows; ++r) {
        WARPKNN_UNROLL
        for (std::size_t v = 0; v < Vectors; ++v) {
          if constexpr (N == Norm::l2) {
            dots[r][v] += columns[v] * left[r];
          } else {
            add_difference<N>(dots[r][v], Floats(columns[v] - left[r]));
          }
        }
      }
      left += W::kLanes;
      right += W::kLanes;
    } while (right != end);
  }

  static WARPKNN_INLINE void write(Floats (&dots)[kTileRows][Vectors], const Product& product,
                                   Corner corner) {
    WARPKNN_UNROLL
    for (std::size_t r = 0; r < kTileRows; ++r) {
      float* const out = product.scores.line(corner.row + r).data() + corner.col;
      WARPKNN_UNROLL
      for (std::size_t v = 0; v < Vectors; ++v) {
        Floats result = dots[r][v];
        Floats term;
        if (!product.first) {
          load(term, out + v * W::kLanes);
          result += term;
        }
        if (product.last && N != Norm::l2) {
          result *= result;
          // Only a clamped query of millions of columns can overflow.
          if (N == Norm::l1) result = result < kNoLimit ? result : Floats{} + kNoLimit;
        } else if (product.last) {
          load(term, product.right.norms + corner.col + v * W::kLanes);
          result = (term + product.left.norms[corner.row + r]) - 2.0F * result;
        }
        store(out + v * W::kLanes, result);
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
WARPKNN_INLINE void transpose(const Scores from, const Scores to) {
  for (std::size_t col = 0; col < from.shape.cols; col += W::kLanes) {
    for (std::size_t row = 0; row < from.shape.rows; row += W::kLanes) {
      transpose_square<W>(from, to, {row, col});
    }
  }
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
template <class W, Norm N>
WARPKNN_INLINE void multiply(const Product product) {
  for (std::size_t col = 0; col < product.right.rows; col += kTileVectors * W::kLanes) {
    for (std::size_t row = product.symmetric ? col : 0; row < product.left.rows; row += kTileRows) {
      const std::size_t end =
          product.symmetric ? std::min(product.right.rows, row + 1) : product.right.rows;
      Tile<W, N, kTileVectors>::run(product, {row, col}, ceil_div(end - col, W::kLanes));
    }
  }
}

template <class W>
WARPKNN_INLINE void multiply(const Product product) {
  if (product.norm == Norm::l2) multiply<W, Norm::l2>(product);
  if (product.norm == Norm::l1) multiply<W, Norm::l1>(product);
  if (product.norm == Norm::l0) multiply<W, Norm::l0>(product);
  if (product.symmetric && product.last) mirror<W>(product);
}

}  // namespace warpknn::cpu::simd
