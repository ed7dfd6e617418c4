// Loads an index onto a GPU, under the contract of core/backend/device_index.h. Its rows, IVF lists
// and graph stay on the device until the DeviceIndex is destroyed. Each search has its own stream.
#pragma once

#include <memory>

#include "core/backend/device_index.h"
#include "cuda/backend.h"

namespace warpknn::cuda {

std::unique_ptr<DeviceIndex> load_index(const Settings& settings, const DeviceIndexJob& job);

}  // namespace warpknn::cuda
