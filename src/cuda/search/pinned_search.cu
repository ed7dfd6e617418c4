// Beam search for a few queries, through a pinned queue (runtime/pinned_queue.cuh). The host writes
// each query into a *slot* of pinned memory and sets the slot's ready flag. The kernel writes the
// answer beside it and clears the flag. An ordinary kernel then ends, and a persistent one waits
// for the next query.
#include <algorithm>
#include <atomic>
#include <vector>

#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/pinned_queue.cuh"
#include "cuda/search/beam_search.cuh"

namespace warpknn::cuda {
namespace {

using tuning::kPinnedQueries;

/// A persistent kernel ends after this long without a query.
constexpr std::uint64_t kIdleNanoseconds = 100'000'000;
/// And after this long in any case. Another thread may be waiting for the device to be idle, and a
/// card that drives a display may have a watchdog that ends any kernel after two seconds.
constexpr std::uint64_t kLifeNanoseconds = 1'000'000'000;
/// Each query in flight takes a slot of pinned memory. There are as many slots as fit in this many
/// bytes, so fewer for wide queries, but at least one.
constexpr std::size_t kPinnedBytes = std::size_t{4} << 20;

/// In pinned memory. The host sets `waiting` to a `beam_word` once a slot holds a query, and the
/// kernel clears it once the slot holds the answer.
struct ReadyFlag {
  alignas(64) volatile std::uint32_t waiting;
  Flatness flatness;  ///< part of the answer
};

/// Packs the settings that may differ between the queries of one persistent kernel. Each read of
/// pinned memory takes microseconds, so they travel in the word that the kernel polls. It is never
/// 0.
constexpr std::uint32_t beam_word(const BeamSearch& beam_search) {
  return beam_search.itopk | beam_search.width << 12 | beam_search.starts << 19;
}
static_assert(kMaxItopk < 1 << 12 && kMaxBeamWidth < 1 << 7 && kMaxBeamStarts < 1 << 13);

__device__ inline BeamSearch with_word(BeamSearch beam_search, std::uint32_t word) {
  beam_search.itopk = word % (1 << 12);
  beam_search.width = (word >> 12) % (1 << 7);
  beam_search.starts = word >> 19;
  return beam_search;
}

/// How the slots of a persistent kernel agree on when to end. The times are in nanoseconds. It is
/// in device memory, and zeroed before each persistent launch.
struct ExitState {
  unsigned long long first_query;
  unsigned long long last_query;
  unsigned exiting;
};

/// The start of the pinned queue's device memory.
struct alignas(16) Header {
  ExitState exit_state;
  GroupState groups[kPinnedQueries];
};

/// Each array has an entry for each slot, except `spill`, which has one for each block.
struct SlotArrays {
  ReadyFlag* ready_flags;
  Neighbour* answers;
  double* arriving;
  Header* header;
  __half* spill;
  double* mapped;
};

template <typename T>
struct PinnedJob {
  BeamSetup<T> setup;
  SlotArrays arrays;
  bool grouped = false;    ///< Each slot has a BlockGroup, and not a single block.
  bool clustered = false;  ///< Each group is a thread block cluster.
  /// The stop flag of a persistent kernel. If null, each slot answers one query and the kernel
  /// ends.
  const volatile std::uint32_t* stop = nullptr;
};

__device__ inline std::uint64_t nanoseconds() {
  std::uint64_t now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

/// Polls until the slot holds a query, and returns its word, or 0 if it is time to exit. Slots
/// exit together, so that the host, which launches again when the kernel has ended, is not left
/// waiting on one that has gone.
__device__ inline std::uint32_t await_query(const ReadyFlag& ready_flag,
                                            const volatile std::uint32_t* stop,
                                            ExitState& exit_state) {
  const volatile ExitState& seen = exit_state;
  const unsigned long long now = nanoseconds();
  atomicMax(&exit_state.last_query, now);
  const unsigned long long first = atomicCAS(&exit_state.first_query, 0, now);
  if (first != 0 && now > first + kLifeNanoseconds) exit_state.exiting = 1;
  std::uint32_t word = 0;
  for (unsigned polls = 1; (word = ready_flag.waiting) == 0; ++polls) {
    if (polls % 8 != 0) continue;
    if (seen.exiting != 0 || *stop != 0 || nanoseconds() > seen.last_query + kIdleNanoseconds) {
      exit_state.exiting = 1;
      return 0;
    }
  }
  __threadfence_system();
  return seen.exiting == 0 ? word : 0;
}

/// Copies a query out of pinned memory. Each read of that takes microseconds, so the threads of the
/// group take one value each.
__device__ inline void fetch(const double* from, double* to, std::uint32_t cols,
                             const BlockGroup& group) {
  constexpr unsigned kAhead = 4;
  const unsigned threads = blockDim.x * (group.is_alone() ? 1 : BlockGroup::kBlocks);
  for (auto first = group.rank() * blockDim.x + threadIdx.x; first < cols;
       first += kAhead * threads) {
    double values[kAhead];
#pragma unroll
    for (unsigned i = 0; i < kAhead; ++i) {
      if (first + i * threads < cols) values[i] = __ldcv(from + first + i * threads);
    }
#pragma unroll
    for (unsigned i = 0; i < kAhead; ++i) {
      if (first + i * threads < cols) to[first + i * threads] = values[i];
    }
  }
  group.sync();
}

template <typename T>
__global__ __launch_bounds__(tuning::kBeamThreads,
                             1) void pinned_kernel(const __grid_constant__ PinnedJob<T> job) {
  extern __shared__ __align__(16) unsigned char shared[];
  __shared__ typename BlockBeamSearcher<T, TunedFor::latency>::Storage storage;
  __shared__ ExchangeBuffer exchange;
  const SlotArrays& arrays = job.arrays;
  const std::size_t slot = job.grouped ? blockIdx.x / BlockGroup::kBlocks : blockIdx.x;
  GroupState& space = arrays.header->groups[slot];
  BlockGroup group =
      job.grouped ? BlockGroup(space, job.clustered ? &exchange : nullptr) : BlockGroup();
  const bool leads = group.rank() == 0 && threadIdx.x == 0;

  BeamQuery query{};
  const std::uint32_t cols = job.setup.rows.stored.cols;
  query.mapped = arrays.mapped + slot * cols;
  query.spill = arrays.spill != nullptr
                    ? arrays.spill + std::size_t{blockIdx.x} * job.setup.allowed.stride
                    : nullptr;
  query.hidden = TableView::kAbsent;
  query.answer = arrays.answers + slot * job.setup.k;
  query.flatness = &arrays.ready_flags[slot].flatness;

  BeamSearch beam_search = job.setup.beam_search;
  do {
    if (job.stop != nullptr) {
      if (leads)
        space.broadcast =
            await_query(arrays.ready_flags[slot], job.stop, arrays.header->exit_state);
      group.sync();
      const std::uint32_t word = __ldcg(&space.broadcast);
      if (word == 0) break;
      beam_search = with_word(beam_search, word);
    }
    fetch(arrays.arriving + slot * cols, arrays.mapped + slot * cols, cols, group);
    BlockBeamSearcher<T, TunedFor::latency>(job.setup, beam_search, storage, shared)
        .search(query, group);
    __syncthreads();
    if (leads) {
      __threadfence_system();
      arrays.ready_flags[slot].waiting = 0;
    }
  } while (job.stop != nullptr);
  group.sync();
}

static_assert(sizeof(BlockBeamSearcher<double, TunedFor::latency>::Storage) +
                      sizeof(ExchangeBuffer) + 2 * sizeof(Candidate) * kMaxItopk +
                      TablePlan(BlockCandidateQueue::least_slots(kMaxItopk)).bytes() <=
                  64 * 1024,
              "The longest beam search must fit the shared memory of compute capability 7.5.");

/// One call's use of a pinned queue.
template <typename T>
class PinnedSearch {
 public:
  PinnedSearch(const Queue& device, const BeamJob& job, StoredRows<T> stored)
      : lease_(device.device, job.beam_search.persistent ? PinnedQueue::Kind::persistent
                                                         : PinnedQueue::Kind::ordinary),
        queue_(device),
        job_(job),
        cols_(stored.cols) {
    const BeamSearch& beam_search = job.beam_search;
    queue_.stream = lease_.stream();
    const bool wants_group =
        beam_search.blocks == Blocks::multi ||
        (beam_search.blocks == Blocks::automatic && cols_ >= tuning::kGroupedCols);
    // A group's blocks wait for one another, and each may need a whole multiprocessor.
    grouped_ = wants_group && device.processors >= BlockGroup::kBlocks;
    BeamSearch longest = beam_search;
    if (beam_search.persistent) {
      longest.itopk = std::max(beam_search.itopk, tuning::kPersistentItopk);
      // The address of the bias identifies the index and its row filter. It cannot be reused while
      // the kernel runs, since freeing either stops the kernel first.
      launch_key_ = {reinterpret_cast<std::uintptr_t>(job.allowed.bias),
                     longest.itopk,
                     beam_search.max_iterations,
                     beam_search.edges,
                     beam_search.trusted,
                     job.queries.output.k,
                     grouped_};
    }
    lease_.stop_unless(launch_key_);

    slots_ = beam_search.persistent ? tuning::kPersistentQueries : kPinnedQueries;
    slots_ = std::min(slots_, kPinnedBytes / (cols_ * sizeof(double)));
    // Persistent groups must all run at once. A cluster has to fit one section of the device, which
    // may leave much of each section unused.
    const std::size_t spread = beam_search.persistent ? 4 * blocks_each() : blocks_each();
    slots_ = std::max<std::size_t>(std::min<std::size_t>(slots_, device.processors / spread), 1);
    plan_ = plan_beam({job.data, job.graph, job.allowed, job.queries, longest}, stored,
                      kernel_.max_dynamic_shared(queue_));
    lay_out();
  }

  std::size_t slots() const { return slots_; }

  /// Answers at most `slots()` queries.
  void answer(Range queries) {
    const QueryJob& job = job_.queries;
    job.queries.read(queries, arrays_.arriving);
    submit_and_wait(queries.size());
    const std::size_t count = job.queries.shape().rows;
    for (std::size_t slot = 0; slot < queries.size(); ++slot) {
      if (job_.beam_search.flatness != nullptr)
        job_.beam_search.flatness[queries.begin + slot] = arrays_.ready_flags[slot].flatness;
      for (std::size_t col = 0; col < job.output.k; ++col) {
        job.output.set(col * count + queries.begin + slot,
                       arrays_.answers[slot * job.output.k + col]);
      }
    }
  }

 private:
  std::size_t blocks_each() const { return grouped_ ? BlockGroup::kBlocks : 1; }

  void lay_out() {
    const std::size_t ready_flags = kPinnedQueries * sizeof(ReadyFlag);
    const std::size_t answers = slots_ * plan_.setup.k * sizeof(Neighbour);
    const std::size_t queries = slots_ * cols_ * sizeof(double);
    const std::size_t spill =
        plan_.spills ? slots_ * blocks_each() * job_.allowed.stride * sizeof(__half) : 0;
    const PinnedQueue::Space space =
        lease_.reserve({ready_flags + answers + queries, sizeof(Header) + spill + queries});
    arrays_.ready_flags = reinterpret_cast<ReadyFlag*>(space.host);
    arrays_.answers = reinterpret_cast<Neighbour*>(space.host + ready_flags);
    arrays_.arriving = reinterpret_cast<double*>(space.host + ready_flags + answers);
    arrays_.header = reinterpret_cast<Header*>(space.device);
    arrays_.spill =
        plan_.spills ? reinterpret_cast<__half*>(space.device + sizeof(Header)) : nullptr;
    arrays_.mapped = reinterpret_cast<double*>(space.device + sizeof(Header) + spill);
  }

  /// Launches an ordinary kernel for `count` queries, or a persistent one for all the slots.
  void launch(std::size_t count) {
    const bool persistent = job_.beam_search.persistent;
    if (persistent)
      check(cudaMemsetAsync(&arrays_.header->exit_state, 0, sizeof(ExitState), queue_.stream),
            "fill memory");
    const bool clustered = grouped_ && kernel_.has_clusters(queue_);
    Grid grid{(persistent ? slots_ : count) * blocks_each(), tuning::kBeamThreads,
              plan_.shared_bytes};
    grid.cluster = clustered ? BlockGroup::kBlocks : 0;
    grid.cooperative = grouped_ && !clustered;
    PinnedJob<T> job{plan_.setup, arrays_};
    job.grouped = grouped_;
    job.clustered = clustered;
    job.stop = persistent ? lease_.stop_flag() : nullptr;
    kernel_.launch(queue_, grid, job);
    if (persistent) lease_.record_launch(launch_key_);
  }

  /// Submits the first `count` slots, and polls their flags for the answers, which is quicker than
  /// waiting for the stream. Launches again if a persistent kernel has ended in the meantime.
  void submit_and_wait(std::size_t count) {
    std::atomic_thread_fence(std::memory_order_release);
    // A call whose launch failed has left its ready flags set.
    for (std::size_t slot = 0; slot < slots_; ++slot)
      arrays_.ready_flags[slot].waiting = slot < count ? beam_word(job_.beam_search) : 0;
    if (!lease_.has_kernel()) launch(count);

    const auto waiting = [&] {
      return std::any_of(arrays_.ready_flags, arrays_.ready_flags + count,
                         [](const ReadyFlag& slot) { return slot.waiting != 0; });
    };
    for (unsigned spins = 1; waiting(); ++spins) {
      if (spins % 16384 != 0) continue;
      const cudaError_t status = cudaStreamQuery(queue_.stream);
      if (status == cudaErrorNotReady) continue;
      check(status, "run a kernel");
      if (waiting()) launch(count);
    }
    std::atomic_thread_fence(std::memory_order_acquire);
  }

  PinnedQueue::Lease lease_;
  Queue queue_;
  const BeamJob& job_;
  std::size_t cols_;
  Kernel<PinnedJob<T>> kernel_{"pinned_search", pinned_kernel<T>};
  bool grouped_ = false;
  std::size_t slots_ = 1;
  std::vector<std::uint64_t> launch_key_;
  BeamLaunch<T> plan_{};
  SlotArrays arrays_{};
};

}  // namespace

void search_pinned(const Queue& device, const BeamJob& job) {
  check(cudaSetDevice(device.device), "open the device");
  const std::size_t count = job.queries.queries.shape().rows;
  for (Range done; done.end < count;) {
    job.data.with_stored([&](auto stored) {
      PinnedSearch<typename decltype(stored)::Value> pinned_search(device, job, stored);
      done = {done.end, static_cast<Row>(std::min(done.end + pinned_search.slots(), count))};
      pinned_search.answer(done);
    });
    // The lease has ended by now, since reporting progress may run code that frees an index.
    job.queries.workers.progress().update(static_cast<double>(done.end) /
                                          static_cast<double>(count));
  }
}

}  // namespace warpknn::cuda
