// The layouts that the tensor-core kernels share: of their input in shared memory, and of their
// output, a *tile* of products in the registers of a warp.
//
// A *panel* is 64 columns of some rows, in shared memory. Each row is eight 16-byte *pieces*, and
// piece p of row r sits at place p ^ (r % 8), so that reading one piece of eight rows has no bank
// conflict.
#pragma once

#include "cuda/warp/lanes.cuh"

namespace warpknn::cuda {

constexpr unsigned kPanelCols = 64;
constexpr unsigned kPanelRowBytes = 128;
constexpr unsigned kPieceCols = 8;
constexpr unsigned kPanelPieces = kPanelCols / kPieceCols;

__device__ constexpr unsigned panel_offset(unsigned row, unsigned piece) {
  return row * kPanelRowBytes + (piece ^ (row % 8)) * 16;
}

/// The products of 16 * Bands rows with Cols others.
///
/// Each row is held by a *quad* of four adjacent lanes: quad q has rows q, q + 8, q + 16 and so on.
/// Those are each lane's *slots*, and it has Cols / 4 *values* of each. A product does not depend
/// on its place in a tile.
template <unsigned Bands, unsigned Cols>
class WarpTile {
 public:
  static constexpr unsigned kRows = 16 * Bands;
  static constexpr unsigned kSlots = 2 * Bands;
  static constexpr unsigned kValues = Cols / kQuad;

  __device__ static unsigned row_of(unsigned slot) { return slot * 8 + lane() / kQuad; }
  __device__ static unsigned col_of(unsigned value) {
    return value / 2 * 8 + value % 2 + lane() % kQuad * 2;
  }

  /// A pair's score is `row_term` of its row's bias, less twice its value in the finished tile. A
  /// row x has the *bias* -|x|^2 / 2.
  __device__ static float row_term(float bias) { return -2 * bias; }

  /// Both arguments must be known at compile time, or the tile leaves the registers.
  __device__ float& at(unsigned slot, unsigned value) {
    return sums_[slot / 2][value / 2][slot % 2 * 2 + value % 2];
  }

  /// Starts every product in column c from `bias[c]`, which is aligned to 8 bytes.
  __device__ __forceinline__ void start(const float* bias) {
#pragma unroll
    for (unsigned value = 0; value < kValues; value += 2) {
      const float2 pair = *reinterpret_cast<const float2*>(bias + col_of(value));
#pragma unroll
      for (unsigned slot = 0; slot < kSlots; ++slot) {
        at(slot, value) = pair.x;
        at(slot, value + 1) = pair.y;
      }
    }
  }

 protected:
  float sums_[Bands][Cols / 8][4];
};

}  // namespace warpknn::cuda
