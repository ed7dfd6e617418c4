// A table of how much dynamic shared memory each kernel has been granted on each device. A kernel
// must opt in to more than the default, and with this the launcher calls the driver only to raise
// a grant. Plain C++.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <deque>
#include <mutex>

#include "core/base/random.h"

namespace warpknn::cuda {

/// An opt-in belongs to a kernel's address. Its C++ type would not do, since different kernels can
/// have the same type.
struct KernelKey {
  const void* address = nullptr;
  int device = 0;
};

/// What the driver says of a kernel before any opt-in.
struct KernelFacts {
  const char* name = nullptr;
  std::size_t static_bytes = 0;
  std::size_t default_bytes = 0;
  /// What its code was compiled for: 86 is compute capability 8.6.
  int architecture = 0;
  int registers = 0;
};

/// Any thread may use the table. A kernel that is known, and granted enough, costs no lock.
class OptInTable {
 public:
  struct Entry {
    KernelKey key;
    KernelFacts facts;
    Entry* next = nullptr;
    std::atomic<std::size_t> granted{0};
    std::atomic<std::size_t> launched{0};
  };

  /// The kernel's entry, made from `describe()` the first time. Entries never move.
  template <typename Describe>
  Entry& find(KernelKey key, Describe describe) {
    auto& head = heads_[mix(reinterpret_cast<std::uintptr_t>(key.address), key.device) % kBuckets];
    if (Entry* known = search(head, key)) return *known;
    const std::lock_guard<std::mutex> lock(mutex_);
    if (Entry* known = search(head, key)) return *known;
    const KernelFacts facts = describe();
    Entry& entry = entries_.emplace_back();
    entry.key = key;
    entry.facts = facts;
    entry.next = head.load(std::memory_order_relaxed);
    entry.granted.store(facts.default_bytes, std::memory_order_relaxed);
    head.store(&entry, std::memory_order_release);
    return entry;
  }

  /// Calls `opt_in` if the amount granted is below `bytes`. The amount is never lowered, because
  /// another thread may be about to launch on the strength of it.
  template <typename OptIn>
  void raise(Entry& entry, std::size_t bytes, OptIn opt_in) {
    if (entry.granted.load(std::memory_order_acquire) >= bytes) return;
    const std::lock_guard<std::mutex> lock(mutex_);
    if (entry.granted.load(std::memory_order_relaxed) >= bytes) return;
    opt_in();
    entry.granted.store(bytes, std::memory_order_release);
  }

  template <typename Visit>
  void for_each(Visit visit) {
    const std::lock_guard<std::mutex> lock(mutex_);
    for (const Entry& entry : entries_) visit(entry);
  }

 private:
  static constexpr std::size_t kBuckets = 256;

  static Entry* search(const std::atomic<Entry*>& head, KernelKey key) {
    Entry* entry = head.load(std::memory_order_acquire);
    while (entry != nullptr &&
           (entry->key.address != key.address || entry->key.device != key.device)) {
      entry = entry->next;
    }
    return entry;
  }

  std::array<std::atomic<Entry*>, kBuckets> heads_{};
  std::deque<Entry> entries_;
  std::mutex mutex_;
};

/// The table of this process, which launch.cu keeps.
extern OptInTable opt_ins;

}  // namespace warpknn::cuda
