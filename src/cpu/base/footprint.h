// The CPU's side of memory planning (core/backend/memory.h): how much the process may still
// allocate, and how much each row of a job will take.
#pragma once

#include <cstddef>
#include <optional>

#include "core/backend/backend.h"

namespace warpknn::cpu {

/// The memory that this process may still take: the least that `limit`, the machine, the control
/// group and the resource limits leave. Off Linux only `limit` is known, and without it this
/// returns nothing.
std::optional<DeviceMemory> host_memory(std::optional<std::size_t> limit);

/// See `Backend::row_bytes`.
std::size_t row_bytes(const Workload& workload);

}  // namespace warpknn::cpu
