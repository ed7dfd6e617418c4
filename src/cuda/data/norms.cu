#include "cuda/data/norms.cuh"

#include <algorithm>

#include "cuda/block/reduce.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/tuning.cuh"

namespace warpknn::cuda {
namespace {

constexpr unsigned kThreads = 256;

template <typename T>
struct NormJob {
  StoredRows<T> stored;
  bool mapped_already;
  Scaling scaling;
  const double* centre;
  std::uint32_t staged_cols;
  ReducedRows reduced;
  RowNorm* norms;
  Rounding* rounding;
};

/// A row that takes up to three passes but is read from memory once. Columns beyond the shared
/// memory's room are read again at each pass. A thread sees only what it staged itself.
template <typename T>
class StagedRow {
 public:
  __device__ StagedRow(const NormJob<T>& job, Row row, T* stage)
      : row_(job.stored.row_values(row)),
        stage_(stage),
        cols_(job.stored.cols),
        staged_(job.staged_cols) {
#pragma unroll 8
    for (std::uint32_t col = threadIdx.x; col < staged_; col += blockDim.x) stage[col] = row_[col];
  }

  __device__ double first() const { return row_[0]; }
  __device__ std::uint32_t cols() const { return cols_; }

  template <typename Visit>
  __device__ void for_each(Visit visit) const {
#pragma unroll 4
    for (std::uint32_t col = threadIdx.x; col < cols_; col += blockDim.x) {
      visit(col, col < staged_ ? stage_[col] : row_[col]);
    }
  }

 private:
  const T* row_;
  const T* stage_;
  std::uint32_t cols_;
  std::uint32_t staged_;
};

/// The device's version of `unit_map` in core/metric/scaling.h. A row's threads call it together.
template <typename T>
__device__ RowMap block_unit_map(const StagedRow<T>& row, Metric metric, double* scratch) {
  const double first = row.first();
  RowSummary summary{0, first, first};
  row.for_each([&](std::uint32_t, double value) {
    summary = {summary.mean + (value - first), fmin(summary.low, value), fmax(summary.high, value)};
  });
  summary.mean = first + block_sum(summary.mean, scratch) / row.cols();
  summary.low = block_reduce(
      summary.low, [](double a, double b) { return fmin(a, b); }, scratch);
  summary.high = block_reduce(
      summary.high, [](double a, double b) { return fmax(a, b); }, scratch);

  RowMap map = rough_unit_map(summary, metric);
  if (map.gain == 0) return map;
  double squared = 0;
  row.for_each([&](std::uint32_t, double value) { squared += map(value) * map(value); });
  map.gain /= sqrt(block_sum(squared, scratch));
  return map;
}

/// Threads with the same threadIdx.y work on one row.
template <typename T>
__global__ __launch_bounds__(kThreads) void l2_norm_kernel(NormJob<T> job) {
  extern __shared__ __align__(16) unsigned char stages[];
  __shared__ double scratch[kThreads / kWarp];
  const Row number = blockIdx.x * blockDim.y + threadIdx.y;
  if (number >= job.reduced.rows) return;

  const StagedRow<T> row(job, number, reinterpret_cast<T*>(stages) + threadIdx.y * job.staged_cols);
  RowMap map;
  if (!job.mapped_already) {
    map = is_angular(job.scaling.metric) ? block_unit_map(row, job.scaling.metric, scratch)
                                         : RowMap{0, job.scaling.gain};
  }

  __half* out = job.reduced.row(number);
  RoundingSums sums;
  row.for_each([&](std::uint32_t col, double value) {
    out[col] = sums.round(job.scaling.to_reduced(map(value), job.centre[col]));
  });
  for (std::uint32_t col = row.cols() + threadIdx.x; col < job.reduced.stride; col += blockDim.x) {
    out[col] = __float2half(0);
  }
  sums = {block_sum(sums.squared, scratch), block_sum(sums.lost, scratch)};
  if (threadIdx.x != 0) return;

  const RowNorm norm = sums.norm();
  job.stored.maps[number] = map;
  job.norms[number] = norm;
  job.reduced.bias[number] = -norm.squared / 2;
  atomic_raise(&job.rounding->largest_residual, norm.residual);
  atomic_raise(&job.rounding->largest_squared, norm.squared);
  if (map.gain == 0) job.rounding->directionless = 1;
}

template <typename T>
void launch_norms(const Queue& queue, NormJob<T> job) {
  const Kernel kernel("l2_norm", l2_norm_kernel<T>);
  const unsigned rows = job.stored.cols >= tuning::kWideNormCols ? 1 : kThreads / kWarp;
  job.staged_cols =
      std::min<std::size_t>(job.stored.cols, kernel.max_dynamic_shared(queue) / rows / sizeof(T));
  kernel.launch(queue,
                {ceil_div(job.reduced.rows, rows),
                 {kThreads / rows, rows},
                 sizeof(T) * job.staged_cols * rows},
                job);
}

}  // namespace

Rounding round_rows(Context& context, const Dataset& data, const Dataset& targets) {
  const Buffer<Rounding> rounding = zeros<Rounding>(context, 1);
  data.with_stored([&](auto stored) {
    launch_norms<typename decltype(stored)::Value>(
        context.queue(), {stored, &data != &targets, targets.scaling, targets.centre.data(), 0,
                          data.reduced.view(), data.norms.data(), rounding.data()});
  });
  return rounding.to_host()[0];
}

}  // namespace warpknn::cuda
