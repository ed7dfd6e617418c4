// A software pipeline, which overlaps a block's loads into shared memory with its work on earlier
// loads. The caller owns that memory, which is divided into *stages* of one step's data each.
#pragma once

#include <cuda_pipeline_primitives.h>

#include <cstdint>

namespace warpknn::cuda {

/// Starts a copy from global to shared memory, which `block_pipeline` completes. Before compute
/// capability 8.0 it is an ordinary load and store.
template <unsigned Bytes>
__device__ inline void copy_async(void* shared, const void* global) {
  __pipeline_memcpy_async(shared, global, Bytes);
}

struct Pipeline {
  std::uint32_t steps;
  std::uint32_t stages;  ///< 1, 2 or 3
};

/// For each step in order, calls `load(stage)` to start its copies and later `use(stage)` once the
/// whole block can see them. Stages are used in turn, from 0. All threads call this, and must pass
/// a barrier before they write to the stages again.
template <typename LoadJob, typename Use>
__device__ __forceinline__ void block_pipeline(Pipeline shape, LoadJob load, Use use) {
  const std::uint32_t lead = shape.stages - 1;
  std::uint32_t filling = 0;
  for (std::uint32_t step = 0; step < shape.steps + lead; ++step) {
    if (step >= lead) {
      if (lead == 2) __pipeline_wait_prior(1);
      if (lead == 1) __pipeline_wait_prior(0);
      // The oldest stage has arrived, and every warp has left the one about to be refilled.
      __syncthreads();
    }
    if (step < shape.steps) load(filling);
    __pipeline_commit();
    filling = filling == lead ? 0 : filling + 1;
    if (lead == 0) {
      __pipeline_wait_prior(0);
      __syncthreads();
    }
    if (step >= lead) use(filling);
  }
}

}  // namespace warpknn::cuda
