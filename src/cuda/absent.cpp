// Linked in place of the rest of cuda/ when the package is built without a toolkit.
#include "core/base/errors.h"
#include "cuda/backend.h"
#include "cuda/diagnostics.h"

namespace warpknn::cuda {
namespace {

constexpr const char* kReason =
    "warpknn was not built with CUDA. To use a GPU, install the CUDA toolkit and reinstall "
    "warpknn with the environment variable WARPKNN_CUDA=yes.";

}  // namespace

Inventory inventory() { return {Status::not_built, kReason, {}}; }

Runtime runtime() { return {"none", ""}; }

std::unique_ptr<Backend> open(const Settings& /*settings*/) { throw DeviceError(kReason); }

std::vector<LaunchRecord> launch_records() { return {}; }

std::size_t run_twin(const Settings& /*settings*/, int /*twin*/, std::size_t /*shared_bytes*/) {
  throw DeviceError(kReason);
}

double accumulation_error(const Settings& /*settings*/, const std::vector<double>& /*x*/,
                          const std::vector<double>& /*y*/) {
  throw DeviceError(kReason);
}

std::size_t persistent_launches() { return 0; }

std::size_t fail_allocations(Failures /*failures*/) { return 0; }

LaunchTimes time_launches(const Settings& /*settings*/) { throw DeviceError(kReason); }

std::size_t bytes_in_use(const Settings& /*settings*/) { throw DeviceError(kReason); }

}  // namespace warpknn::cuda
