// Converts arrays between double and float, as fast as memory can deliver them.
#pragma once

#include <cstddef>

namespace warpknn {

/// Converts `count` values. Returns false if that changed any of them, or if any is NaN.
bool narrow(const double* from, float* to, std::size_t count);

void widen(const float* from, double* to, std::size_t count);

}  // namespace warpknn
