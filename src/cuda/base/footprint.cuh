// Estimates of device memory, from which the core decides before any work whether a job fits whole
// or must be batched. They must follow any change in what the algorithms allocate.
#pragma once

#include "cuda/backend.h"

namespace warpknn::cuda {

/// These implement `Backend::memory` and `Backend::row_bytes`.
DeviceMemory device_memory(const Settings& settings);
std::size_t row_bytes(const Workload& workload);

}  // namespace warpknn::cuda
