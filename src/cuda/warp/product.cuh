// Dot products of half-precision rows on the tensor cores.
//
// A *panel* is 64 columns of some rows, in shared memory. Each row is eight 16-byte pieces, and
// piece p of row r sits at place p ^ (r % 8), so that eight rows of one piece fill all the banks.
#pragma once

#include <cstdint>

#include "cuda/warp/lanes.cuh"

namespace warpknn::cuda {

constexpr unsigned kPanelCols = 64;
constexpr unsigned kPanelRowBytes = 128;
constexpr unsigned kPieceCols = 8;
constexpr unsigned kPanelPieces = kPanelCols / kPieceCols;

__device__ constexpr unsigned panel_offset(unsigned row, unsigned piece) {
  return row * kPanelRowBytes + (piece ^ (row % 8)) * 16;
}

/// One warp's products of 16 * Bands rows of one panel with the first Cols rows of another.
///
/// Four adjacent lanes, a *quad*, hold one row in every eight between them. A lane's *slots* are
/// its rows, and it has Cols / 4 values of each. A product does not depend on its place in a tile.
template <unsigned Bands, unsigned Cols>
class WarpProduct {
 public:
  static constexpr unsigned kSlots = 2 * Bands;
  static constexpr unsigned kValues = Cols / 4;

  __device__ static unsigned row_of(unsigned slot) { return slot * 8 + lane() / 4; }
  __device__ static unsigned col_of(unsigned value) {
    return value / 2 * 8 + value % 2 + lane() % 4 * 2;
  }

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

  /// Adds one panel's columns. Each pointer is at a multiple of eight rows into its panel.
  __device__ __forceinline__ void add(const unsigned char* rows, const unsigned char* cols) {
    const auto row_base = static_cast<std::uint32_t>(__cvta_generic_to_shared(rows));
    const auto col_base = static_cast<std::uint32_t>(__cvta_generic_to_shared(cols));
#pragma unroll
    for (unsigned piece = 0; piece < kPanelPieces; piece += 2) {
      const std::uint32_t left = row_base + panel_offset(lane() % 16, piece + lane() / 16);
      const std::uint32_t right =
          col_base + panel_offset(lane() % 8 + lane() / 16 * 8, piece + lane() / 8 % 2);
      uint4 a[Bands];
#pragma unroll
      for (unsigned band = 0; band < Bands; ++band) {
        a[band] = load_matrices(left + band * 16 * kPanelRowBytes);
      }
#pragma unroll
      for (unsigned group = 0; group < Cols / 8; group += 2) {
        const uint4 b = load_matrices(right + group * 8 * kPanelRowBytes);
#pragma unroll
        for (unsigned band = 0; band < Bands; ++band) {
          multiply(sums_[band][group], a[band], {b.x, b.y});
          multiply(sums_[band][group + 1], a[band], {b.z, b.w});
        }
      }
    }
  }

 private:
  __device__ static uint4 load_matrices(std::uint32_t address) {
    uint4 r;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r.x), "=r"(r.y), "=r"(r.z), "=r"(r.w)
                 : "r"(address)
                 : "memory");
    return r;
  }

  __device__ static void multiply(float (&sum)[4], uint4 a, uint2 b) {
#if __CUDA_ARCH__ >= 800
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
#else
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
        " {%0, %1, %2, %3}, {%4, %5}, {%8}, {%0, %1, %2, %3};"
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
        " {%0, %1, %2, %3}, {%6, %7}, {%9}, {%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
#endif
  }

  float sums_[Bands][Cols / 8][4];
};

}  // namespace warpknn::cuda
