// Converts values between double and float as fast as memory can deliver them, and checks them on
// the way: an array, or a rectangle of a source. Lines are defined in core/data/source.h.
#pragma once

#include "core/base/types.h"
#include "core/data/source.h"

namespace warpknn {

/// Converts `count` values. Returns false if that changed any of them, or if any is NaN.
bool narrow(const double* from, float* to, std::size_t count);

void widen(const float* from, double* to, std::size_t count);

/// A rectangle: the same range of values from each of a range of lines.
struct Patch {
  Range lines;
  Range values;

  WARPKNN_SHARED constexpr std::size_t size() const {
    return std::size_t{lines.size()} * values.size();
  }
};

/// What was noticed about the values during a copy.
struct Copied {
  /// The conversion changed a value.
  bool changed = false;
  /// A value is missing, or its magnitude is above the limit.
  bool over_limit = false;
};

/// Writes the patch one line after another, without transposing it, as float or double.
template <typename T>
Copied copy_patch(const Source& source, Patch patch, double limit, T* out);

}  // namespace warpknn
