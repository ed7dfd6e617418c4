// Times retrieval from the multiset: by blocks, as snn_graph() does it, and with one atomic for
// each match. Both use the same table and the same probing, and must find the same matches.
//
//   nvcc -std=c++17 -O3 --expt-relaxed-constexpr -arch=native -Isrc bench/retrieve.cu -o retrieve
//   ./retrieve
//
// Each key is inserted `multiplicity` times, and a probe is made for each distinct key, in a random
// order. `matching` is the share of the probes that is left unchanged, and so finds its key.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cub/device/device_scan.cuh>
#include <memory>

#include "core/base/random.h"
#include "cuda/block/multiset.cuh"
#include "cuda/runtime/status.cuh"

namespace warpknn::cuda {
namespace {

constexpr unsigned kThreads = BlockRetrieval::kThreads;
constexpr int kRepeats = 15;

struct Case {
  std::uint32_t keys;  ///< counting repeats
  double occupancy;
  double matching;
  std::uint32_t multiplicity;
};

template <typename T>
auto device_zeros(std::size_t count) {
  T* data = nullptr;
  check(cudaMalloc(&data, count * sizeof(T)), "allocate");
  std::unique_ptr<T, cudaError_t (*)(void*)> owner(data, cudaFree);
  check(cudaMemset(data, 0, count * sizeof(T)), "clear memory");
  return owner;
}

template <typename T>
T to_host(const T* value) {
  T copy;
  check(cudaMemcpy(&copy, value, sizeof copy, cudaMemcpyDeviceToHost), "copy from the device");
  return copy;
}

__device__ std::uint32_t thread_number() { return blockIdx.x * kThreads + threadIdx.x; }

/// A bijection of 31 bits. Consecutive keys would never collide under the table's hash.
__device__ Row scramble(std::uint32_t number) {
  constexpr std::uint32_t kMask = 0x7FFFFFFF;
  number = (number ^ number >> 15) * 0x2C1B3C6DU & kMask;
  number = (number ^ number >> 13) * 0x297A2D39U & kMask;
  return number ^ number >> 16;
}

__global__ void fill(Case test, std::uint32_t distinct, TableView table, std::uint32_t* counts,
                     Row* probes) {
  const std::uint32_t i = thread_number();
  if (i >= distinct) return;
  counts[table.insert(scramble(i)).slot] = test.multiplicity;
  const bool matches = mix(1, i) * 0x1p-64 <= test.matching;
  probes[i] = scramble(matches ? i : distinct + i);
}

__global__ void number_values(std::uint32_t* values, std::uint32_t count) {
  if (thread_number() < count) values[thread_number()] = thread_number();
}

struct Job {
  MultisetView set;
  const Row* probes;
  std::uint32_t count;
  std::uint32_t block_probes;
  uint2* matches;
  std::uint32_t* total;
};

__global__ __launch_bounds__(kThreads) void by_block(Job job) {
  __shared__ BlockRetrieval::Storage storage;
  const std::uint32_t first = blockIdx.x * job.block_probes;
  BlockRetrieval(storage, job.set, job.total)
      .run(
          {first, min(first + job.block_probes, job.count)},
          [&](std::uint32_t i) { return Probe{job.probes[i]}; },
          [&](std::uint32_t place, std::uint32_t i, std::uint32_t value) {
            job.matches[place] = {i, value};
          });
}

/// The compiler combines the atomics that a warp makes together.
__global__ __launch_bounds__(kThreads) void by_match(Job job) {
  const std::uint32_t i = thread_number();
  if (i >= job.count) return;
  const Range run = job.set.find({job.probes[i]});
  for (std::uint32_t entry = run.begin; entry < run.end; ++entry)
    job.matches[atomicAdd(job.total, 1)] = {i, job.set.values[entry]};
}

/// A sum of hashes, which no order changes.
__global__ void digest(Job job, unsigned long long* sum) {
  unsigned long long own = 0;
  for (std::uint32_t i = thread_number(); i < *job.total; i += gridDim.x * kThreads)
    own += mix(mix(0, job.matches[i].x), job.matches[i].y);
  atomicAdd(sum, own);
}

struct Timing {
  double milliseconds;  ///< the median
  double noise;         ///< the standard deviation, in percent of the mean
  unsigned long long digest;
};

Timing time_kernel(void (*kernel)(Job), unsigned blocks, const Job& job) {
  cudaEvent_t events[2];
  for (cudaEvent_t& event : events) check(cudaEventCreate(&event), "create an event");
  float times[kRepeats];
  for (int run = -1; run < kRepeats; ++run) {
    check(cudaMemsetAsync(job.total, 0, sizeof *job.total), "clear memory");
    check(cudaEventRecord(events[0]), "record an event");
    kernel<<<blocks, kThreads>>>(job);
    check(cudaGetLastError(), "launch a kernel");
    check(cudaEventRecord(events[1]), "record an event");
    check(cudaEventSynchronize(events[1]), "run a kernel");
    check(cudaEventElapsedTime(&times[std::max(run, 0)], events[0], events[1]), "read the time");
  }
  for (cudaEvent_t event : events) check(cudaEventDestroy(event), "destroy an event");

  double mean = 0;
  double squares = 0;
  for (const double time : times) mean += time / kRepeats;
  for (const double time : times) squares += (time - mean) * (time - mean);
  std::sort(times, times + kRepeats);
  const auto sum = device_zeros<unsigned long long>(1);
  digest<<<256, kThreads>>>(job, sum.get());
  return {times[kRepeats / 2], 100 * std::sqrt(squares / (kRepeats - 1)) / mean,
          to_host(sum.get())};
}

/// A table's size is a power of two, so this takes the most keys, up to `test.keys`, that give the
/// occupancy. Returns whether the two kernels agree.
bool run_case(Case test, unsigned processors) {
  TablePlan plan(test.keys / test.multiplicity / test.occupancy);
  if (plan.slots() * test.occupancy * test.multiplicity > 1.001 * test.keys)
    plan = TablePlan(plan.slots() / 2);
  const auto distinct = static_cast<std::uint32_t>(plan.slots() * test.occupancy);
  const std::uint32_t keys = distinct * test.multiplicity;

  const auto slots = device_zeros<Row>(plan.slots());
  const auto starts = device_zeros<std::uint32_t>(plan.slots() + 1);
  const auto values = device_zeros<std::uint32_t>(keys);
  const auto probes = device_zeros<Row>(distinct);
  const auto matches = device_zeros<uint2>(keys);
  const auto total = device_zeros<std::uint32_t>(1);
  check(cudaMemset(slots.get(), 0xFF, plan.bytes()), "clear the table");
  const TableView table = plan.at(slots.get());
  fill<<<ceil_div(distinct, kThreads), kThreads>>>(test, distinct, table, starts.get(),
                                                   probes.get());
  number_values<<<ceil_div(keys, kThreads), kThreads>>>(values.get(), keys);
  std::size_t bytes = 0;
  const auto sum = [&](void* scratch) {
    check(cub::DeviceScan::ExclusiveSum(scratch, bytes, starts.get(), plan.slots() + 1), "sum");
  };
  sum(nullptr);
  sum(device_zeros<char>(bytes).get());

  const Job job{{table, starts.get(), values.get()},
                probes.get(),
                distinct,
                BlockRetrieval::probes_per_block(distinct, processors),
                matches.get(),
                total.get()};
  const Timing plain = time_kernel(by_match, ceil_div(distinct, kThreads), job);
  check(cudaMemset(matches.get(), 0, keys * sizeof(uint2)), "clear memory");
  const Timing block = time_kernel(by_block, ceil_div(distinct, job.block_probes), job);
  const std::uint32_t found = to_host(total.get());
  const bool agree = block.digest == plain.digest && (test.matching < 1 || found == keys);
  std::printf("%10u %9.3f %8.1f %12u %10u %9.3f %5.1f%% %9.3f %5.1f%% %6.2f%s\n", keys,
              test.occupancy, test.matching, test.multiplicity, found, block.milliseconds,
              block.noise, plain.milliseconds, plain.noise, plain.milliseconds / block.milliseconds,
              agree ? "" : "  WRONG");
  return agree;
}

bool sweep() {
  cudaDeviceProp device;
  check(cudaGetDeviceProperties(&device, 0), "open the device");
  std::printf("%s, medians of %d runs\n%10s %9s %8s %12s %10s %9s %6s %9s %6s %6s\n", device.name,
              kRepeats, "keys", "occupancy", "matching", "multiplicity", "matches", "block ms",
              "noise", "plain ms", "noise", "ratio");
  bool agree = true;
  const auto run = [&](Case test) { agree &= run_case(test, device.multiProcessorCount); };

  // 100 million keys, in a table that they fill to this share at any power of two's multiplicity.
  constexpr std::uint32_t kKeys = 100'000'000;
  constexpr double kOccupancy = kKeys / double{1 << 28};
  for (const std::uint32_t multiplicity : {1, 16}) {
    for (const double occupancy : {0.1, 0.3, 0.5, 0.7, 0.9})
      run({kKeys, occupancy, 1, multiplicity});
    for (const double matching : {0.1, 0.5, 0.9}) run({kKeys, kOccupancy, matching, multiplicity});
  }
  for (const std::uint32_t multiplicity : {1, 2, 4, 8, 16, 64, 1024, 131072})
    run({kKeys, kOccupancy, 1, multiplicity});
  for (const std::uint32_t keys : {kKeys >> 10, kKeys >> 7, kKeys >> 3})
    run({keys, kOccupancy, 1, 16});
  return agree;
}

}  // namespace
}  // namespace warpknn::cuda

int main() { return warpknn::cuda::sweep() ? 0 : 1; }
