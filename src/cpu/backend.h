// The CPU back end: core/backend/backend.h on threads and vector instructions. Every SIMD level is
// compiled in, and one is chosen when the back end is opened.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/backend/backend.h"

namespace warpknn::cpu {

/// The SIMD levels that this build can run on this machine, narrowest first: "baseline", then
/// any of "avx2" and "avx512".
std::vector<std::string> simd_levels();

/// Uses the named level, or the widest. Throws DeviceError for a level not in `simd_levels()`.
/// `memory_limit` is the most that a call plans to take, in bytes.
std::unique_ptr<Backend> open(const std::optional<std::string>& simd_level,
                              std::optional<std::size_t> memory_limit = std::nullopt);

}  // namespace warpknn::cpu
