// Rows that stay loaded between searches.
#pragma once

#include <memory>

#include "core/backend/device_index.h"
#include "cpu/simd/kernels.h"

namespace warpknn::cpu {

/// Any threads may use the result at once. It reads row-major rows where they are.
std::unique_ptr<DeviceIndex> load_index(const DeviceIndexJob& job, const Kernels& kernels);

}  // namespace warpknn::cpu
