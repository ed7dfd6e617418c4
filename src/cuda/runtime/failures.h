// The hook through which tests make device allocations fail: see `fail_allocations`.
#pragma once

#include <cstddef>

namespace warpknn::cuda {

/// `bytes`, or if this allocation is to fail a size that no device has, so that the driver itself
/// refuses it.
std::size_t size_to_ask(std::size_t bytes);

}  // namespace warpknn::cuda
