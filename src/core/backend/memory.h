// Decides how much of a job fits in a device's memory, and words the refusal if too little does.
//
// Of the free memory, some is set aside for the allocator's waste, and some as scratch for each
// call into the back end that is in progress at once (see DeviceMemory). The rest is room for rows.
// On a device that reports no figures for its memory, everything fits.
#pragma once

#include <cstddef>

#include "core/backend/backend.h"

namespace warpknn {

/// Queries are made dense while they are searched for. If they are sparse or batched, the host
/// holds no more than this many bytes of them at once.
constexpr std::size_t kHostQueryBytes = std::size_t{1} << 28;

/// A device's memory, read once before the work starts.
class MemoryPlan {
 public:
  explicit MemoryPlan(const Backend& backend) : backend_(backend), memory_(backend.memory()) {}

  bool is_host() const { return memory_ && memory_->is_host; }

  /// The bytes that `rows` rows of this kind take.
  std::size_t bytes(const Workload& workload, std::size_t rows) const {
    return backend_.row_bytes(workload) * rows;
  }

  /// How many such rows fit in `bytes`. Only for a device that can work in batches.
  std::size_t rows_in(std::size_t bytes, const Workload& workload) const;

  /// What is left for rows beside the scratch memory of `calls` calls at once.
  std::size_t usable(std::size_t calls) const;

  bool fits(std::size_t bytes) const { return bytes <= usable(1); }

  /// Call this before a job of `bytes` is split into batches. It throws MemoryError if loaded
  /// indexes hold enough memory to matter. Dropping them and trying again is better than splitting
  /// the job, and only the caller can drop them.
  void require_all_memory(std::size_t bytes) const;

  /// Throws the MemoryError for rows of `bytes` that do not fit beside `calls` calls.
  [[noreturn]] void refuse(std::size_t bytes, std::size_t calls) const;

 private:
  /// The free memory that would leave room for `bytes` beside `calls` calls.
  std::size_t needed(std::size_t bytes, std::size_t calls) const;

  const Backend& backend_;
  std::optional<DeviceMemory> memory_;
};

}  // namespace warpknn
