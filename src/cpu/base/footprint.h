// What the host has free, and what rows take of it.
#pragma once

#include <cstddef>
#include <optional>

#include "core/backend/backend.h"

namespace warpknn::cpu {

/// What this process may still take, and at most `limit`. Only Linux has limits beside that one.
std::optional<DeviceMemory> host_memory(std::optional<std::size_t> limit);

std::size_t row_bytes(const Workload& workload);

}  // namespace warpknn::cpu
