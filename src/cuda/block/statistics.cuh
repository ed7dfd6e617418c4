// Gathers DataStatistics from the values that a kernel reads anyway. They are maxima, so they do
// not depend on the order of the threads.
#pragma once

#include "core/metric/scaling.h"
#include "cuda/block/reduce.cuh"

namespace warpknn::cuda {

/// What one thread has seen.
class StatisticsAccumulator {
 public:
  __device__ void see(double value, double centre) {
    seen_.largest = fmax(seen_.largest, isnan(value) ? HUGE_VAL : fabs(value));
    seen_.spread = fmax(seen_.spread, fabs(value - centre));
  }

  /// Adds it to `whole`, which started at zero. All lanes of a warp call this.
  __device__ void report(DataStatistics* whole) const {
    const auto larger = [](double a, double b) { return fmax(a, b); };
    const DataStatistics warp{warp_reduce(seen_.largest, larger),
                              warp_reduce(seen_.spread, larger)};
    if (lane() != 0) return;
    atomic_raise(&whole->largest, warp.largest);
    atomic_raise(&whole->spread, warp.spread);
  }

 private:
  DataStatistics seen_;
};

}  // namespace warpknn::cuda
