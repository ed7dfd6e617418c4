// Chooses the device for a call and opens its back end. Below the R glue, only this file knows both
// the CPU and the CUDA back end; the core sees either as a `Backend`.
#pragma once

#include <memory>

#include "core/backend/backend.h"
#include "cpu/backend.h"
#include "cuda/backend.h"

namespace warpknn {

enum class DeviceKind { automatic, cpu, cuda };

/// The device that the user asked for, and the limits to observe on whichever one is chosen.
struct DeviceRequest {
  DeviceKind kind = DeviceKind::automatic;
  cuda::Settings cuda;
  cpu::Settings cpu;
};

/// Whether searching `data` for `queries` rows is enough work to repay starting a GPU.
bool repays_a_gpu(Shape data, std::size_t queries);

/// An automatic request gets a GPU if there is one and searching `data` for `queries` rows would
/// repay starting it. A graph or an index counts its own rows as the queries. A request for CUDA
/// gets that device or throws DeviceError.
std::unique_ptr<Backend> open_backend(const DeviceRequest& request, Shape data,
                                      std::size_t queries);

}  // namespace warpknn
