// core/backend/device_index.h on the CPU: an index's rows, their int8 codes for beam searches, and
// IVF lists that are made when a scan first needs them.
#pragma once

#include <memory>

#include "core/backend/device_index.h"
#include "cpu/backend.h"
#include "cpu/simd/kernels.h"

namespace warpknn::cpu {

/// Any threads may use the result at once. It reads row-major rows where they are.
std::unique_ptr<DeviceIndex> load_index(const DeviceIndexJob& job, const Kernels& kernels,
                                        const Settings& settings);

}  // namespace warpknn::cpu
