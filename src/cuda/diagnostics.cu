#include "cuda/diagnostics.h"

#include <chrono>
#include <cmath>

#include "cuda/data/dataset.cuh"
#include "cuda/knn/scan.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/pinned_queue.cuh"
#include "cuda/warp/tile.cuh"

namespace warpknn::cuda {
namespace {

struct TwinJob {
  std::uint32_t words;
  unsigned* sum;
};

template <unsigned Value>
__global__ void twin_kernel(TwinJob job) {
  extern __shared__ unsigned words[];
  for (std::uint32_t i = threadIdx.x; i < job.words; i += blockDim.x) words[i] = Value;
  __syncthreads();
  unsigned sum = 0;
  for (std::uint32_t i = threadIdx.x; i < job.words; i += blockDim.x)
    sum += words[job.words - 1 - i];
  atomicAdd(job.sum, sum);
}

__global__ void empty_kernel(TwinJob /*job*/) {}

}  // namespace

std::size_t run_twin(const Settings& settings, int twin, std::size_t shared_bytes) {
  Context context(settings);
  const Buffer<unsigned> sum = zeros<unsigned>(context, 1);
  Kernel("twin", twin == 0 ? twin_kernel<1> : twin_kernel<2>)
      .launch(context.queue(), {1, 256, shared_bytes},
              {static_cast<std::uint32_t>(shared_bytes / 4), sum.data()});
  return sum.to_host()[0];
}

double accumulation_error(const Settings& settings, const std::vector<double>& x,
                          const std::vector<double>& y) {
  const auto stride = static_cast<std::uint32_t>(round_up(x.size(), kPanelCols));
  std::vector<__half> values(2 * std::size_t{stride}, __float2half(0));
  double x_squared = 0;
  double y_squared = 0;
  double truth = 0;
  for (std::size_t col = 0; col < x.size(); ++col) {
    const double a = __half2float(values[col] = __double2half(x[col]));
    const double b = __half2float(values[stride + col] = __double2half(y[col]));
    x_squared += a * a;
    y_squared += b * b;
    truth += (a - b) * (a - b);
  }

  Context context(settings);
  const Buffer<__half> halves(context, values);
  const Buffer<float> bias(context,
                           std::vector<float>{static_cast<float>(-x_squared / 2),
                                              static_cast<float>(-y_squared / 2), -INFINITY});
  const Buffer<Row> query = zeros<Row>(context, 1);
  const Buffer<Candidate> list(context, std::vector<Candidate>{Candidate::none()});
  const ReducedRows rows{halves.data(), bias.data(), 2, static_cast<std::uint32_t>(x.size()),
                         stride};
  TaskList work;
  work.add_product({0, 1}, {0, 2});
  scan(context, {rows, rows, query.data(), {list.data(), 1}}, work);
  const double allowed =
      tensor_accumulation(x.size()) * (x_squared + y_squared) + ErrorModel::kUnderflow;
  return std::abs(list.to_host()[0].score() - truth) / allowed;
}

std::size_t persistent_launches() { return PinnedQueue::resident_launches(); }

LaunchTimes time_launches(const Settings& settings) {
  // Few enough that the driver's queue never fills.
  constexpr int kLaunches = 500;
  const Context context(settings);
  const auto time = [&](auto launch) {
    context.wait();
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kLaunches; ++i) launch();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() /
           kLaunches;
  };
  const Queue& queue = context.queue();
  return {time([&] {
            empty_kernel<<<1, 1, 0, queue.stream>>>({});
            check(cudaGetLastError(), "launch a kernel");
          }),
          time([&] {
            Kernel("empty", empty_kernel).launch(queue, {1, 1}, {});
          })};
}

std::size_t bytes_in_use(const Settings& settings) { return Context(settings).pool_bytes_in_use(); }

}  // namespace warpknn::cuda
