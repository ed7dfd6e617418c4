// Dot products of half-precision rows by a *warpgroup* of four warps, with the wgmma instruction.
// Each warp's result has the layout of cuda/warp/tile.cuh. Needs the target sm_90a.
#pragma once

#include <cstdint>

#include "cuda/warp/tile.cuh"

#define WARPKNN_GROUP(kind, group) \
  kind((group)[0]), kind((group)[1]), kind((group)[2]), kind((group)[3])
#define WARPKNN_GROUPS(kind, sums, i)                                   \
  WARPKNN_GROUP(kind, (sums)[i]), WARPKNN_GROUP(kind, (sums)[(i) + 1]), \
      WARPKNN_GROUP(kind, (sums)[(i) + 2]), WARPKNN_GROUP(kind, (sums)[(i) + 3])

/// One wgmma of 64 by 128, which adds to 16 groups of four `sums` with the asm constraint `kind`.
/// `types` ends the instruction's name, and `flags` are the operands after the two descriptors.
#define WARPKNN_WGMMA(types, kind, sums, rows, cols, flags)                                        \
  asm volatile("wgmma.mma_async.sync.aligned.m64n128" types                                        \
               " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17," \
               " %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33,"  \
               " %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49,"  \
               " %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63},"           \
               " %64, %65, " flags ";"                                                             \
               : WARPKNN_GROUPS(kind, sums, 0), WARPKNN_GROUPS(kind, sums, 4),                     \
                 WARPKNN_GROUPS(kind, sums, 8), WARPKNN_GROUPS(kind, sums, 12)                     \
               : "l"(rows), "l"(cols))

namespace warpknn::cuda {

/// One warp's share of the products of 64 rows of one panel with 128 rows of another. Warp w of the
/// warpgroup gets rows 16 w to 16 w + 15.
class WarpgroupProduct : public WarpTile<1, 128> {
 public:
  static constexpr unsigned kWarps = 4;

  /// The shared addresses of the rows, which are multiples of 1,024.
  struct Panels {
    std::uint32_t rows;
    std::uint32_t cols;
  };

  /// Adds the panels' first `cols` columns, rounded up to 16, and at most all of them. The whole
  /// warpgroup calls this.
  __device__ __forceinline__ void add(Panels panels, std::uint32_t cols) {
    if (cols > kPanelCols - kStepCols) return add_steps<kPanelCols / kStepCols>(panels, 0);
#pragma unroll 1
    for (unsigned step = 0; step * kStepCols < cols; ++step) add_steps<1>(panels, step);
  }

 protected:
  static constexpr unsigned kStepCols = 16;

  /// A matrix descriptor: the 128-byte swizzle, with 1,024 bytes between groups of eight rows.
  __device__ static std::uint64_t describe(std::uint32_t panel, unsigned step) {
    constexpr std::uint64_t kLayout = 1ULL << 62 | 64ULL << 32 | 1ULL << 16;
    return kLayout | (((panel & 0x3FFFF) >> 4) + step * (2 * kStepCols / 16));
  }

  template <unsigned Steps>
  __device__ __forceinline__ void add_steps(Panels panels, unsigned first) {
    fence_sums();
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (unsigned step = 0; step < Steps; ++step)
      multiply(describe(panels.rows, first + step), describe(panels.cols, first + step));
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
    fence_sums();
  }

  /// Stops the compiler from moving a use of the sums across this point.
  __device__ __forceinline__ void fence_sums() {
#pragma unroll
    for (auto& group : sums_[0]) {
#pragma unroll
      for (float& sum : group) asm volatile("" : "+f"(sum)::"memory");
    }
  }

 private:
  __device__ __forceinline__ void multiply(std::uint64_t rows, std::uint64_t cols) {
    WARPKNN_WGMMA("k16.f32.f16.f16", "+f", sums_[0], rows, cols, "1, 1, 1, 0, 0");
  }
};

}  // namespace warpknn::cuda
