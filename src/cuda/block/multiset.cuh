// A hashed multiset of (key, value) pairs, and a way for a block to retrieve the matches of many
// keys at once. The shared-neighbour graph uses it to find each row's reverse neighbours.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cub/block/block_scan.cuh>

#include "cuda/block/table.cuh"
#include "cuda/warp/lanes.cuh"
#include "cuda/warp/partition.cuh"

namespace warpknn::cuda {

/// Asks for the values of `key` that are below `limit`.
struct Probe {
  Row key;
  std::uint32_t limit = ~std::uint32_t{0};
};

/// A key takes one slot of the table however many values it has, and those lie together in
/// `values`, ascending. So a probe stops at its key or at the first empty slot, and a key with a
/// million values slows no other. With a slot for each value, inserting would be quadratic.
struct MultisetView {
  TableView keys;
  /// Where each slot's values begin, with a final entry for the number of all values.
  const std::uint32_t* starts;
  const std::uint32_t* values;

  /// The entries of `values` that match.
  __device__ Range find(Probe probe) const {
    const std::uint32_t slot = probe.limit > 0 ? keys.find(probe.key) : TableView::kAbsent;
    if (slot == TableView::kAbsent) return {};
    Range run{starts[slot], starts[slot + 1]};
    if (probe.limit != Probe{}.limit) {
      run.end = partition_point(run, [&](std::uint32_t i) { return values[i] < probe.limit; });
    }
    return run;
  }

  __device__ bool contains(Row key, std::uint32_t value) const {
    const Range below = find({key, value + 1});
    return below.size() > 0 && values[below.end - 1] == value;
  }
};

/// Retrieves the matches of many probes into one array, in no fixed order.
///
/// Each thread probes by itself, and a probe that matches leaves its run of values in a buffer in
/// shared memory. A flush reserves room for the whole buffer with one atomic, and deals the matches
/// evenly to the threads, so that writes are coalesced however the runs differ in length.
class BlockRetrieval {
 public:
  static constexpr unsigned kThreads = 256;

 private:
  /// A thread's probes between barriers, and its share of the buffer.
  static constexpr unsigned kRoundProbes = 2;
  static constexpr unsigned kThreadRuns = 2 * kRoundProbes;
  static constexpr unsigned kRuns = kThreads * kThreadRuns;

  using Scan = cub::BlockScan<std::uint32_t, kThreads>;

 public:
  struct Storage {
    std::uint32_t probes[kRuns];
    std::uint32_t firsts[kRuns];
    /// Each run's length, until a flush sums them.
    std::uint32_t offsets[kRuns];
    std::uint32_t runs;
    std::uint32_t reserved;
    Scan::TempStorage scan;
  };

  /// How many of a launch's `probes` to give each block: enough to fill its buffer a few times,
  /// unless that would leave the device idle, as a few probes with long runs would.
  static std::uint32_t probes_per_block(std::size_t probes, unsigned processors) {
    constexpr std::size_t kBlocksPerProcessor = 32;
    return std::clamp<std::size_t>(probes / (processors * kBlocksPerProcessor), 1, 8 * kRuns);
  }

  /// `*total` counts the matches of all blocks, which must be fewer than 2^31.
  __device__ BlockRetrieval(Storage& storage, MultisetView set, std::uint32_t* total)
      : storage_(storage), set_(set), total_(total) {}

  /// Looks up `probe(i)` for each i in `numbers`, and calls `emit(place, i, value)` for each match.
  /// Each match gets a different `place`, below the final total. All kThreads threads call this.
  template <typename MakeProbe, typename Emit>
  __device__ void run(Range numbers, MakeProbe probe, Emit emit) {
    constexpr unsigned kRound = kThreads * kRoundProbes;
    if (threadIdx.x == 0) storage_.runs = 0;
    for (std::uint32_t first = numbers.begin; first < numbers.end; first += kRound) {
      Range found[kRoundProbes];
#pragma unroll
      for (unsigned i = 0; i < kRoundProbes; ++i) {
        const std::uint32_t number = first + i * kThreads + threadIdx.x;
        if (number < numbers.end) found[i] = set_.find(probe(number));
      }
      __syncthreads();
#pragma unroll
      for (unsigned i = 0; i < kRoundProbes; ++i)
        append(first + i * kThreads + threadIdx.x, found[i]);
      __syncthreads();
      const std::uint32_t runs = storage_.runs;
      const bool last = numbers.end - first <= kRound;
      if (runs > (last ? 0 : kRuns - kRound)) flush(runs, emit);
    }
  }

 private:
  __device__ void append(std::uint32_t number, Range run) {
    const Tally tally = warp_tally(run.size() > 0);
    std::uint32_t first = 0;
    if (lane() == 0 && tally.total > 0) first = atomicAdd(&storage_.runs, tally.total);
    const std::uint32_t entry = warp_read(first, 0) + tally.before;
    if (run.size() == 0) return;
    storage_.probes[entry] = number;
    storage_.firsts[entry] = run.begin;
    storage_.offsets[entry] = run.size();
  }

  /// A barrier must come before the next append.
  template <typename Emit>
  __device__ void flush(std::uint32_t runs, Emit emit) {
    const unsigned own = threadIdx.x * kThreadRuns;
    std::uint32_t offsets[kThreadRuns];
#pragma unroll
    for (unsigned i = 0; i < kThreadRuns; ++i)
      offsets[i] = own + i < runs ? storage_.offsets[own + i] : 0;
    std::uint32_t matches = 0;
    Scan(storage_.scan).ExclusiveSum(offsets, offsets, matches);
#pragma unroll
    for (unsigned i = 0; i < kThreadRuns; ++i) storage_.offsets[own + i] = offsets[i];
    if (threadIdx.x == 0) storage_.reserved = atomicAdd(total_, matches);
    __syncthreads();
    if (threadIdx.x == 0) storage_.runs = 0;

    const std::uint32_t reserved = storage_.reserved;
    for (std::uint32_t match = threadIdx.x; match < matches; match += kThreads) {
      // No run is empty, so a match's run is at most its own number, and not far below it if the
      // runs are short.
      const std::uint32_t spare = matches - runs;
      const Range candidates{match > spare ? match - spare + 1 : 1, min(match + 1, runs)};
      const std::uint32_t run =
          partition_point(candidates,
                          [&](std::uint32_t i) { return storage_.offsets[i] <= match; }) -
          1;
      emit(reserved + match, storage_.probes[run],
           set_.values[storage_.firsts[run] + match - storage_.offsets[run]]);
    }
  }

  Storage& storage_;
  MultisetView set_;
  std::uint32_t* total_;
};

}  // namespace warpknn::cuda
