// The same as cuda/block/warpgroup_product.cuh for int8 codes, at twice the rate. Two codes take
// the place of each half of a panel, so the layout and the count of columns are those of halves.
#pragma once

#include "cuda/block/warpgroup_product.cuh"

namespace warpknn::cuda {

/// It has values of its own, in place of those of its base. They are integer sums, which start at
/// zero, until `finish` turns them into floats.
class WarpgroupCodeProduct : public WarpgroupProduct {
 public:
  __device__ __forceinline__ void add(Panels panels, std::uint32_t cols) {
    if (cols > kPanelCols - kStepCols) return add_codes<kPanelCols / kStepCols>(panels, 0);
#pragma unroll 1
    for (unsigned step = 0; step * kStepCols < cols; ++step) add_codes<1>(panels, step);
  }

  /// Multiplies each sum by the steps of its slot and of its column, and adds that column's bias.
  /// `col_steps` and `bias` are aligned to 8 bytes.
  __device__ __forceinline__ void finish(const float (&slot_steps)[kSlots], const float* col_steps,
                                         const float* bias) {
#pragma unroll
    for (unsigned value = 0; value < kValues; value += 2) {
      const float2 steps = *reinterpret_cast<const float2*>(col_steps + col_of(value));
      const float2 pair = *reinterpret_cast<const float2*>(bias + col_of(value));
#pragma unroll
      for (unsigned slot = 0; slot < kSlots; ++slot) {
        int* const two = &bits_[value / 2][2 * slot];
        two[0] = __float_as_int(fmaf(two[0] * slot_steps[slot], steps.x, pair.x));
        two[1] = __float_as_int(fmaf(two[1] * slot_steps[slot], steps.y, pair.y));
      }
    }
    fence_bits();
  }

  __device__ float at(unsigned slot, unsigned value) const {
    return __int_as_float(bits_[value / 2][2 * slot + value % 2]);
  }

 private:
  __device__ __forceinline__ void fence_bits() {
#pragma unroll
    for (auto& group : bits_) {
#pragma unroll
      for (int& bits : group) asm volatile("" : "+r"(bits)::"memory");
    }
  }

  template <unsigned Steps>
  __device__ __forceinline__ void add_codes(Panels panels, unsigned first) {
    fence_bits();
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (unsigned step = 0; step < Steps; ++step)
      multiply_codes(describe(panels.rows, first + step), describe(panels.cols, first + step));
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
    fence_bits();
  }

  __device__ __forceinline__ void multiply_codes(std::uint64_t rows, std::uint64_t cols) {
    WARPKNN_WGMMA("k32.s32.s8.s8", "+r", bits_, rows, cols, "1");
  }

  int bits_[kValues / 2][4] = {};
};

}  // namespace warpknn::cuda
