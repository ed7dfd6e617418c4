// Large copies between the host and the device. The data is cut into *packets*, and several threads
// each pass packets through pinned memory, so that converting on the host, copying and converting
// on the device all overlap. The CUDA stream and pinned memory of one such thread are its
// *channel*.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <vector>

#include "core/base/types.h"
#include "core/base/workers.h"
#include "cuda/runtime/buffer.cuh"

namespace warpknn::cuda {

/// The most that a packet holds.
constexpr std::size_t kPacketBytes = std::size_t{2} << 20;

/// This many threads fill the bus; more would only pin more memory.
constexpr std::size_t kMostChannels = 16;

/// The device memory that a transfer takes: a packet for each channel.
constexpr std::size_t kStagingBytes = kMostChannels * kPacketBytes;

/// The callbacks run on any worker, for packets in any order.
struct Upload {
  std::size_t packets = 0;
  /// Writes a packet to `host` and returns its bytes.
  std::function<std::size_t(std::size_t packet, void* host)> fill;
  /// Launches, on `queue`, the kernel that takes the packet from `device`.
  std::function<void(std::size_t packet, const void* device, const Queue& queue)> place;
  /// Set this if that kernel reads each byte once and in order. It is then given the pinned memory
  /// itself, which spares a copy, and a call into the driver for which the threads must take turns.
  bool in_place = false;
};

struct Download {
  std::size_t packets = 0;
  /// Launches, on `queue`, the kernel that writes a packet to `device`, and returns its bytes.
  std::function<std::size_t(std::size_t packet, void* device, const Queue& queue)> pack;
  /// Takes the packet from `host`.
  std::function<void(std::size_t packet, const void* host)> unpack;
};

/// Both start after the context's earlier work, and leave none running when they return or throw.
void transfer(Context& context, Workers& workers, const Upload& upload);
void transfer(Context& context, Workers& workers, const Download& download);

/// Consecutive items of an output, from number `first` on.
template <typename T>
struct Slice {
  const T* items;
  std::size_t count;
  std::size_t first = 0;
};

/// Passes slices on the device to `take`, as slices on the host, on any worker and in any order.
template <typename T, typename Take>
void fetch(Context& context, Workers& workers, const std::vector<Slice<T>>& slices, Take take) {
  constexpr std::size_t kItems = kPacketBytes / sizeof(T);
  std::vector<Slice<T>> packets;
  for (const Slice<T>& slice : slices) {
    for (std::size_t i = 0; i < slice.count; i += kItems)
      packets.push_back({slice.items + i, std::min(kItems, slice.count - i), slice.first + i});
  }
  Download download;
  download.packets = packets.size();
  download.pack = [&](std::size_t packet, void* device, const Queue& queue) {
    copy_on_device(queue, static_cast<T*>(device), packets[packet].items, packets[packet].count);
    return packets[packet].count * sizeof(T);
  };
  download.unpack = [&](std::size_t packet, const void* host) {
    take(Slice<T>{static_cast<const T*>(host), packets[packet].count, packets[packet].first});
  };
  transfer(context, workers, download);
}

/// Fills a whole array of row numbers, by `transfer`.
void copy_to_device(Context& context, Workers& workers, const Buffer<Row>& to, const Row* from);

}  // namespace warpknn::cuda
