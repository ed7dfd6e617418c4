#include "backends.h"

namespace warpknn {

// Creating a CUDA context takes about 0.3 s, in which a few cores finish a job of this size.
bool repays_a_gpu(Shape data, std::size_t queries) {
  const double pairs = static_cast<double>(data.rows) * static_cast<double>(queries);
  return pairs * (static_cast<double>(data.cols) + 16) > 2e10;
}

std::unique_ptr<Backend> open_backend(const DeviceRequest& request, Shape data,
                                      std::size_t queries) {
  const bool gpu = request.kind == DeviceKind::cuda ||
                   (request.kind == DeviceKind::automatic && repays_a_gpu(data, queries) &&
                    cuda::inventory().status == cuda::Status::available);
  return gpu ? cuda::open(request.cuda) : cpu::open(request.cpu);
}

}  // namespace warpknn
