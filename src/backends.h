// Chooses a back end. The only place that knows both.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/backend/backend.h"
#include "cpu/backend.h"
#include "cuda/backend.h"

namespace warpknn {

enum class DeviceKind { automatic, cpu, cuda };

struct DeviceRequest {
  DeviceKind kind = DeviceKind::automatic;
  cuda::Settings cuda;
  std::optional<std::string> simd_level;
  std::optional<std::size_t> cpu_memory;
};

/// An automatic request gets a GPU if there is one and searching `data` for `queries` rows would
/// repay starting it. A graph or an index counts its own rows as the queries. A request for CUDA
/// gets that device or throws DeviceError.
std::unique_ptr<Backend> open_backend(const DeviceRequest& request, Shape data,
                                      std::size_t queries);

}  // namespace warpknn
