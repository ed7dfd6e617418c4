// What work takes of a device's memory, known before it starts.
#pragma once

#include "cuda/backend.h"

namespace warpknn::cuda {

/// `Backend::memory` and `Backend::row_bytes`.
DeviceMemory device_memory(const Settings& settings);
std::size_t row_bytes(const Workload& workload);

}  // namespace warpknn::cuda
