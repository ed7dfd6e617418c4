#include "backends.h"

namespace warpknn {
namespace {

/// Creating a CUDA context takes about 0.3 s, in which a few cores finish a graph of this size.
bool repays_a_gpu(Shape data) {
  const auto rows = static_cast<double>(data.rows);
  return rows * rows * (static_cast<double>(data.cols) + 16) > 2e10;
}

}  // namespace

std::unique_ptr<Backend> open_backend(const DeviceRequest& request, Shape data) {
  const bool gpu = request.kind == DeviceKind::cuda ||
                   (request.kind == DeviceKind::automatic && repays_a_gpu(data) &&
                    cuda::inventory().status == cuda::Status::available);
  return gpu ? cuda::open(request.cuda) : cpu::open(request.simd_level);
}

}  // namespace warpknn
