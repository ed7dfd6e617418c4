#include "core/backend/memory.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "core/base/errors.h"

namespace warpknn {

std::size_t MemoryPlan::rows_in(std::size_t bytes, const Workload& workload) const {
  return bytes / std::max<std::size_t>(backend_.row_bytes(workload), 1);
}

std::size_t MemoryPlan::usable(std::size_t calls) const {
  if (!memory_) return SIZE_MAX;
  const std::size_t kept = memory_->slack + calls * memory_->scratch;
  return memory_->free - std::min(kept, memory_->free);
}

void MemoryPlan::require_all_memory(std::size_t bytes) const {
  const std::size_t held = memory_->held;
  if (held > 0 && (held >= memory_->free / 2 || bytes <= usable(1) + held)) refuse(bytes, 1);
}

std::size_t MemoryPlan::needed(std::size_t bytes, std::size_t calls) const {
  const std::size_t kept = memory_->slack + calls * memory_->scratch;
  // The host keeps shares of whatever is free, each of which has been rounded down.
  const std::size_t shares = kept + 1 + calls;
  if (!is_host() || shares >= memory_->free) return bytes + kept;
  const double share = 1 - static_cast<double>(shares) / static_cast<double>(memory_->free);
  return static_cast<std::size_t>(std::ceil(static_cast<double>(bytes) / share));
}

void MemoryPlan::refuse(std::size_t bytes, std::size_t calls) const {
  throw MemoryError(std::string(is_host() ? "The CPU" : "The GPU") + " needs at least " +
                        with_commas(needed(bytes, calls)) + " bytes for this job, but " +
                        with_commas(memory_->free) + " bytes are free.",
                    is_host() ? Cause::host_full : Cause::gpu_full);
}

}  // namespace warpknn
