// Linked in place of the rest of cuda/ when the package is built without a toolkit.
#include "core/base/errors.h"
#include "cuda/backend.h"

namespace warpknn::cuda {
namespace {

constexpr const char* kReason =
    "warpknn was not built with CUDA. To use a GPU, install the CUDA toolkit and reinstall "
    "warpknn with the environment variable WARPKNN_CUDA=yes.";

}  // namespace

Inventory inventory() { return {Status::not_built, kReason, {}}; }

Runtime runtime() { return {"none", ""}; }

std::unique_ptr<Backend> open(const Settings& /*settings*/) { throw DeviceError(kReason); }

}  // namespace warpknn::cuda
