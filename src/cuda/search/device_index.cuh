// Rows that stay on the device between searches.
#pragma once

#include <memory>

#include "core/backend/device_index.h"
#include "cuda/backend.h"

namespace warpknn::cuda {

std::unique_ptr<DeviceIndex> load_index(const Settings& settings, const DeviceIndexJob& job);

}  // namespace warpknn::cuda
