#include "cuda/runtime/transfer.cuh"

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <optional>

namespace warpknn::cuda {
namespace {

/// One packet of pinned memory, and the event that tells when its latest copy is done.
class PinnedPacket {
 public:
  PinnedPacket() {
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
    copied_.reset(event);
  }

  void send(void* device, std::size_t bytes, cudaStream_t stream) {
    copy(device, host_.get(), bytes, stream);
  }

  void receive(const void* device, std::size_t bytes, cudaStream_t stream) {
    copy(host_.get(), device, bytes, stream);
  }

  /// Marks the memory as in use until the stream has done the work that it has been given so far.
  void record_use(cudaStream_t stream) {
    check(cudaEventRecord(copied_.get(), stream), "record an event");
  }

  /// The host memory, once no copy is using it.
  void* await() {
    check(cudaEventSynchronize(copied_.get()), "finish a copy");
    return host_.get();
  }

 private:
  void copy(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "start a copy");
    record_use(stream);
  }

  Pinned host_ = pin(kPacketBytes);
  std::unique_ptr<CUevent_st, cudaError_t (*)(cudaEvent_t)> copied_{nullptr, cudaEventDestroy};
};

/// A thread works on one packet while the other is being copied.
struct Channel {
  Stream stream = make_stream();
  std::array<PinnedPacket, 2> slots;
};

/// Pinning is slow, so channels wait here between calls, by device. Never destroyed: at exit the
/// driver may be gone, or this may be a forked child.
using Channels = std::multimap<int, std::unique_ptr<Channel>>;
Channels& idle_channels = *new Channels;
std::mutex idle_mutex;

/// One thread's use of a channel.
class Lease {
 public:
  explicit Lease(const Queue& parent) : queue_(parent) {
    check(cudaSetDevice(parent.device), "open the device");
    {
      const std::lock_guard<std::mutex> lock(idle_mutex);
      node_ = idle_channels.extract(parent.device);
    }
    if (node_.empty()) {
      Channels fresh;
      node_ = fresh.extract(fresh.emplace(parent.device, std::make_unique<Channel>()));
    }
    queue_.stream = node_.mapped()->stream.get();
  }

  ~Lease() {
    // After an exception, copies may still be using memory that is about to be freed.
    static_cast<void>(cudaStreamSynchronize(queue_.stream));
    const std::lock_guard<std::mutex> lock(idle_mutex);
    idle_channels.insert(std::move(node_));
  }

  const Queue& queue() const { return queue_; }
  PinnedPacket& slot(std::size_t turn) { return node_.mapped()->slots[turn % 2]; }

 private:
  Queue queue_;
  Channels::node_type node_;  ///< a node, so that giving it back allocates nothing
};

/// Whether packets pass through device memory, or kernels read them from pinned memory in place.
enum class Staging { on_device, none };

/// Calls `body(lease, device, next)` once per channel. `device` can hold a packet if packets are
/// staged there, and `next()` claims a packet, if any is left.
template <typename Body>
void run_channels(Context& context, Workers& workers, std::size_t packets, Staging where,
                  Body body) {
  const std::size_t most =
      std::max<std::size_t>(context.scratch_share(kStagingBytes) / kPacketBytes, 1);
  const std::size_t channels = std::min({packets, std::size_t{workers.size()}, most});
  const std::size_t staged_bytes = where == Staging::none ? 0 : kPacketBytes;
  const Buffer<unsigned char> staging(context, channels * staged_bytes);
  context.wait();
  std::atomic<std::size_t> claimed{0};
  workers.for_each(channels, [&](std::size_t channel, unsigned worker) {
    Lease lease(context.queue());
    body(lease, staging.data() + channel * staged_bytes, [&]() -> std::optional<std::size_t> {
      workers.checkpoint(worker);
      const std::size_t packet = claimed++;
      return packet < packets ? std::optional(packet) : std::nullopt;
    });
    check(cudaStreamSynchronize(lease.queue().stream), "finish a transfer");
  });
}

}  // namespace

void transfer(Context& context, Workers& workers, const Upload& upload) {
  run_channels(context, workers, upload.packets,
               upload.in_place ? Staging::none : Staging::on_device,
               [&](Lease& lease, void* device, auto next) {
                 for (std::size_t turn = 0; const auto packet = next(); ++turn) {
                   PinnedPacket& slot = lease.slot(turn);
                   void* host = slot.await();
                   const std::size_t bytes = upload.fill(*packet, host);
                   if (!upload.in_place) slot.send(device, bytes, lease.queue().stream);
                   upload.place(*packet, upload.in_place ? host : device, lease.queue());
                   if (upload.in_place) slot.record_use(lease.queue().stream);
                 }
               });
}

void transfer(Context& context, Workers& workers, const Download& download) {
  run_channels(context, workers, download.packets, Staging::on_device,
               [&](Lease& lease, void* device, auto next) {
                 std::optional<std::size_t> arriving;
                 for (std::size_t turn = 0; turn == 0 || arriving; ++turn) {
                   const auto packet = next();
                   if (packet) {
                     const std::size_t bytes = download.pack(*packet, device, lease.queue());
                     lease.slot(turn).receive(device, bytes, lease.queue().stream);
                   }
                   if (arriving) download.unpack(*arriving, lease.slot(turn + 1).await());
                   arriving = packet;
                 }
               });
}

void copy_to_device(Context& context, Workers& workers, const Buffer<Row>& to, const Row* from) {
  constexpr std::size_t kPacketRows = kPacketBytes / sizeof(Row);
  const auto rows_in = [&](std::size_t packet) {
    return std::min(to.size() - packet * kPacketRows, std::size_t{kPacketRows});
  };
  Upload upload;
  upload.packets = ceil_div(to.size(), kPacketRows);
  upload.fill = [&](std::size_t packet, void* host) {
    std::copy_n(from + packet * kPacketRows, rows_in(packet), static_cast<Row*>(host));
    return rows_in(packet) * sizeof(Row);
  };
  upload.place = [&](std::size_t packet, const void* device, const Queue& queue) {
    copy_on_device(queue, to.data() + packet * kPacketRows, static_cast<const Row*>(device),
                   rows_in(packet));
  };
  transfer(context, workers, upload);
}

}  // namespace warpknn::cuda
