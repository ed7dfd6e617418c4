#include <algorithm>
#include <atomic>
#include <vector>

#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/pinned_queue.cuh"
#include "cuda/search/beam_search.cuh"

namespace warpknn::cuda {
namespace {

using tuning::kMailedQueries;

/// A resident kernel leaves after this long without a query.
constexpr std::uint64_t kIdleNanoseconds = 100'000'000;
/// And after this long in any case. Another thread may be waiting for the device to be idle, and a
/// card that drives a display may have a watchdog that ends any kernel after two seconds.
constexpr std::uint64_t kLifeNanoseconds = 1'000'000'000;
/// Wide queries get fewer slots, to keep the pinned memory near this size.
constexpr std::size_t kMailBytes = std::size_t{4} << 20;

/// In pinned memory. The host sets `waiting` to a `walk_word` once a slot holds a query, and the
/// kernel clears it once the slot holds the answer.
struct Ticket {
  alignas(64) volatile std::uint32_t waiting;
  float flatness;  ///< part of the answer
};

/// The numbers in which the queries of one resident kernel may differ. Each read of pinned memory
/// takes microseconds, so they travel in the word that the kernel polls. It is never 0.
constexpr std::uint32_t walk_word(const Walk& walk) {
  return walk.itopk | walk.width << 12 | walk.starts << 19;
}
static_assert(kMaxItopk < 1 << 12 && kMaxWalkWidth < 1 << 7 && kMaxWalkStarts < 1 << 13);

__device__ inline Walk with_word(Walk walk, std::uint32_t word) {
  walk.itopk = word % (1 << 12);
  walk.width = (word >> 12) % (1 << 7);
  walk.starts = word >> 19;
  return walk;
}

/// On the device, and zeroed before each resident launch.
struct Watch {
  unsigned long long first_query;
  unsigned long long last_query;
  unsigned leaving;
};

/// The start of the mailroom's device memory.
struct alignas(16) Header {
  Watch watch;
  GroupSpace groups[kMailedQueries];
};

/// Each array has an entry for each slot, except `spill`, which has one for each block.
struct Mail {
  Ticket* tickets;
  Neighbour* answers;
  double* arriving;
  Header* header;
  __half* spill;
  double* mapped;
};

template <typename T>
struct MailJob {
  WalkSetup<T> setup;
  Mail mail;
  bool grouped;
  bool clustered;
  /// Null to answer one query a slot and leave.
  const volatile std::uint32_t* stop;
};

__device__ inline std::uint64_t nanoseconds() {
  std::uint64_t now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

/// Polls until the slot holds a query, and returns its word, or 0 if it is time to leave. Slots
/// leave together, so that the host, which launches again when the kernel has ended, is not left
/// waiting on one that has gone.
__device__ inline std::uint32_t await_query(const Ticket& ticket,
                                            const volatile std::uint32_t* stop, Watch& watch) {
  const volatile Watch& seen = watch;
  const unsigned long long now = nanoseconds();
  atomicMax(&watch.last_query, now);
  const unsigned long long first = atomicCAS(&watch.first_query, 0, now);
  if (first != 0 && now > first + kLifeNanoseconds) watch.leaving = 1;
  std::uint32_t word = 0;
  for (unsigned polls = 1; (word = ticket.waiting) == 0; ++polls) {
    if (polls % 8 != 0) continue;
    if (seen.leaving != 0 || *stop != 0 || nanoseconds() > seen.last_query + kIdleNanoseconds) {
      watch.leaving = 1;
      return 0;
    }
  }
  __threadfence_system();
  return seen.leaving == 0 ? word : 0;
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
__global__ __launch_bounds__(tuning::kWalkThreads,
                             1) void mail_kernel(const __grid_constant__ MailJob<T> job) {
  extern __shared__ __align__(16) unsigned char shared[];
  __shared__ typename BlockWalker<T, Pace::few>::Storage storage;
  __shared__ Outbox outbox;
  const Mail& mail = job.mail;
  const std::size_t slot = job.grouped ? blockIdx.x / BlockGroup::kBlocks : blockIdx.x;
  GroupSpace& space = mail.header->groups[slot];
  BlockGroup group =
      job.grouped ? BlockGroup(space, job.clustered ? &outbox : nullptr) : BlockGroup();
  const bool leads = group.rank() == 0 && threadIdx.x == 0;

  WalkQuery query{};
  const std::uint32_t cols = job.setup.rows.stored.cols;
  query.mapped = mail.mapped + slot * cols;
  query.spill = mail.spill != nullptr
                    ? mail.spill + std::size_t{blockIdx.x} * job.setup.allowed.stride
                    : nullptr;
  query.hidden = TableView::kAbsent;
  query.answer = mail.answers + slot * job.setup.k;
  query.flatness = &mail.tickets[slot].flatness;

  Walk walk = job.setup.walk;
  do {
    if (job.stop != nullptr) {
      if (leads) space.notice = await_query(mail.tickets[slot], job.stop, mail.header->watch);
      group.sync();
      const std::uint32_t word = __ldcg(&space.notice);
      if (word == 0) break;
      walk = with_word(walk, word);
    }
    fetch(mail.arriving + slot * cols, mail.mapped + slot * cols, cols, group);
    BlockWalker<T, Pace::few>(job.setup, walk, storage, shared).search(query, group);
    __syncthreads();
    if (leads) {
      __threadfence_system();
      mail.tickets[slot].waiting = 0;
    }
  } while (job.stop != nullptr);
  group.sync();
}

static_assert(sizeof(BlockWalker<double, Pace::few>::Storage) + sizeof(Outbox) +
                      2 * sizeof(Candidate) * kMaxItopk +
                      TablePlan(BlockFrontier::least_slots(kMaxItopk)).bytes() <=
                  64 * 1024,
              "The longest walk must fit the shared memory of compute capability 7.5.");

/// One call's use of the mailroom.
template <typename T>
class Courier {
 public:
  Courier(const Queue& device, const WalkJob& job, StoredRows<T> stored)
      : desk_(device.device, job.walk.persistent), queue_(device), job_(job), cols_(stored.cols) {
    const Walk& walk = job.walk;
    queue_.stream = desk_.stream();
    const bool wants_group = walk.blocks == Blocks::multi ||
                             (walk.blocks == Blocks::automatic && cols_ >= tuning::kGroupedCols);
    // A group's blocks wait for one another, and each may need a whole multiprocessor.
    grouped_ = wants_group && device.processors >= BlockGroup::kBlocks;
    Walk longest = walk;
    if (walk.persistent) {
      longest.itopk = std::max(walk.itopk, tuning::kResidentItopk);
      // The bias names the index and its filter, neither of which is freed without a dismissal.
      purpose_ = {reinterpret_cast<std::uintptr_t>(job.allowed.bias),
                  longest.itopk,
                  walk.max_iterations,
                  walk.edges,
                  walk.trusted,
                  job.queries.output.k,
                  grouped_};
    }
    desk_.dismiss_unless(purpose_);

    slots_ = walk.persistent ? tuning::kResidentQueries : kMailedQueries;
    slots_ = std::min(slots_, kMailBytes / (cols_ * sizeof(double)));
    // Resident groups must all run at once. A cluster has to fit one section of the device, which
    // may leave much of each section unused.
    const std::size_t spread = walk.persistent ? 4 * blocks_each() : blocks_each();
    slots_ = std::max<std::size_t>(std::min<std::size_t>(slots_, device.processors / spread), 1);
    plan_ = plan_walk({job.data, job.graph, job.allowed, job.queries, longest}, stored,
                      kernel_.shared_room(queue_));
    lay_out();
  }

  std::size_t slots() const { return slots_; }

  /// Answers at most `slots()` queries.
  void answer(Range queries) {
    const QueryJob& job = job_.queries;
    job.queries.read(queries, mail_.arriving);
    ask(queries.size());
    const std::size_t count = job.queries.shape().rows;
    for (std::size_t slot = 0; slot < queries.size(); ++slot) {
      if (job_.walk.flatness != nullptr)
        job_.walk.flatness[queries.begin + slot] = mail_.tickets[slot].flatness;
      for (std::size_t col = 0; col < job.output.k; ++col) {
        job.output.set(col * count + queries.begin + slot,
                       mail_.answers[slot * job.output.k + col]);
      }
    }
  }

 private:
  std::size_t blocks_each() const { return grouped_ ? BlockGroup::kBlocks : 1; }

  void lay_out() {
    const std::size_t tickets = kMailedQueries * sizeof(Ticket);
    const std::size_t answers = slots_ * plan_.setup.k * sizeof(Neighbour);
    const std::size_t queries = slots_ * cols_ * sizeof(double);
    const std::size_t spill =
        plan_.spills ? slots_ * blocks_each() * job_.allowed.stride * sizeof(__half) : 0;
    const Mailroom::Space space =
        desk_.reserve({tickets + answers + queries, sizeof(Header) + spill + queries});
    mail_.tickets = reinterpret_cast<Ticket*>(space.host);
    mail_.answers = reinterpret_cast<Neighbour*>(space.host + tickets);
    mail_.arriving = reinterpret_cast<double*>(space.host + tickets + answers);
    mail_.header = reinterpret_cast<Header*>(space.device);
    mail_.spill = plan_.spills ? reinterpret_cast<__half*>(space.device + sizeof(Header)) : nullptr;
    mail_.mapped = reinterpret_cast<double*>(space.device + sizeof(Header) + spill);
  }

  /// Launches for `count` queries, or to stay.
  void launch(std::size_t count) {
    const bool stays = job_.walk.persistent;
    if (stays)
      check(cudaMemsetAsync(&mail_.header->watch, 0, sizeof(Watch), queue_.stream), "fill memory");
    const bool clustered = grouped_ && kernel_.has_clusters(queue_);
    Grid grid{(stays ? slots_ : count) * blocks_each(), tuning::kWalkThreads, plan_.shared_bytes};
    grid.cluster = clustered ? BlockGroup::kBlocks : 0;
    grid.cooperative = grouped_ && !clustered;
    kernel_.launch(queue_, grid,
                   {plan_.setup, mail_, grouped_, clustered, stays ? desk_.stop_flag() : nullptr});
    if (stays) desk_.admit(purpose_);
  }

  /// Polls for the answers, which come sooner than the news that a kernel has ended.
  void ask(std::size_t count) {
    std::atomic_thread_fence(std::memory_order_release);
    // A call whose launch failed has left its tickets set.
    for (std::size_t slot = 0; slot < slots_; ++slot)
      mail_.tickets[slot].waiting = slot < count ? walk_word(job_.walk) : 0;
    if (!desk_.has_resident()) launch(count);

    const auto waiting = [&] {
      return std::any_of(mail_.tickets, mail_.tickets + count,
                         [](const Ticket& slot) { return slot.waiting != 0; });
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

  Mailroom::Desk desk_;
  Queue queue_;
  const WalkJob& job_;
  std::size_t cols_;
  Kernel<MailJob<T>> kernel_{"mailed_walk", mail_kernel<T>};
  bool grouped_ = false;
  std::size_t slots_ = 1;
  std::vector<std::uint64_t> purpose_;
  WalkLaunch<T> plan_{};
  Mail mail_{};
};

}  // namespace

void walk_by_mail(const Queue& device, const WalkJob& job) {
  check(cudaSetDevice(device.device), "open the device");
  const std::size_t count = job.queries.queries.shape().rows;
  for (Range done; done.end < count;) {
    job.data.with_stored([&](auto stored) {
      Courier<typename decltype(stored)::Value> courier(device, job, stored);
      done = {done.end, static_cast<Row>(std::min(done.end + courier.slots(), count))};
      courier.answer(done);
    });
    // Outside the mailroom, since a monitor may run code that frees an index.
    job.queries.workers.progress().update(static_cast<double>(done.end) /
                                          static_cast<double>(count));
  }
}

}  // namespace warpknn::cuda
