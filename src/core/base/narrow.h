// Doubles to floats and back, at the speed of memory.
#pragma once

#include <cstddef>

namespace warpknn {

/// Converts `count` values. Returns false if any changed, which NaN counts as doing.
bool narrow(const double* from, float* to, std::size_t count);

void widen(const float* from, double* to, std::size_t count);

}  // namespace warpknn
