// Scores in l1 or l0 between half-precision rows, by one warp. Tensor cores cannot compute them,
// but they are left in the layout of a product, so that the same kernels and selection serve every
// norm.
#pragma once

#include "cuda/warp/distance.cuh"
#include "cuda/warp/tile.cuh"

namespace warpknn::cuda {

/// Has the interface of a WarpProduct. A finished value is minus half the score, which is what a
/// product would be for rows of zero norm. Columns are summed in order, so a pair's score does not
/// depend on its tile.
template <unsigned Bands, unsigned Cols>
class WarpDifferences : public WarpTile<Bands, Cols> {
  using Base = WarpTile<Bands, Cols>;

 public:
  __device__ explicit WarpDifferences(Norm norm) : norm_(norm) {}

  __device__ static float row_term(float /*bias*/) { return 0; }

  /// Starts each sum from zero, unless its bias is minus infinity, which rules its column out.
  __device__ __forceinline__ void start(const float* bias) {
    Base::start(bias);
    transform([](float value) { return value == -INFINITY ? value : 0; });
  }

  __device__ __forceinline__ void add(const unsigned char* rows, const unsigned char* cols) {
    if (norm_ == Norm::l1) {
      add_in<Norm::l1>(rows, cols);
    } else {
      add_in<Norm::l0>(rows, cols);
    }
  }

  __device__ __forceinline__ void finish() {
    transform([](float sum) { return sum * sum / -2; });
  }

 private:
  __device__ static uint4 piece_at(const unsigned char* panel, unsigned row, unsigned piece) {
    return *reinterpret_cast<const uint4*>(panel + panel_offset(row, piece));
  }

  template <Norm N>
  __device__ __forceinline__ void add_in(const unsigned char* rows, const unsigned char* cols) {
#pragma unroll 1
    for (unsigned piece = 0; piece < kPanelPieces; ++piece) {
      uint4 own[Base::kSlots];
#pragma unroll
      for (unsigned slot = 0; slot < Base::kSlots; ++slot)
        own[slot] = piece_at(rows, Base::row_of(slot), piece);
#pragma unroll
      for (unsigned value = 0; value < Base::kValues; ++value) {
        // Rows eight apart share a swizzle, so these loads need only two addresses.
        const uint4 other =
            piece_at(cols + value / 2 * 8 * kPanelRowBytes, Base::col_of(value % 2), piece);
#pragma unroll
        for (unsigned slot = 0; slot < Base::kSlots; ++slot)
          this->at(slot, value) = add_differences<N>(this->at(slot, value), own[slot], other);
      }
    }
  }

  template <typename Change>
  __device__ __forceinline__ void transform(Change change) {
#pragma unroll
    for (unsigned slot = 0; slot < Base::kSlots; ++slot) {
#pragma unroll
      for (unsigned value = 0; value < Base::kValues; ++value)
        this->at(slot, value) = change(this->at(slot, value));
    }
  }

  Norm norm_;
};

}  // namespace warpknn::cuda
