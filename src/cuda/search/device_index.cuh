// core/backend/device_index.h on a GPU: an index's rows, IVF lists and graph stay on the device,
// and each search brings its own stream.
#pragma once

#include <memory>

#include "core/backend/device_index.h"
#include "cuda/backend.h"

namespace warpknn::cuda {

std::unique_ptr<DeviceIndex> load_index(const Settings& settings, const DeviceIndexJob& job);

}  // namespace warpknn::cuda
