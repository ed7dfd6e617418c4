// Copies a rectangle of a source as fast as memory allows, without transposing it, and checks its
// values on the way. Lines are defined in core/data/source.h.
#pragma once

#include "core/base/types.h"
#include "core/data/source.h"

namespace warpknn {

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

/// Writes the patch one line after another, as float or double.
template <typename T>
Copied copy_patch(const Source& source, Patch patch, double limit, T* out);

}  // namespace warpknn
