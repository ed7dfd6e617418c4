// Copies rectangles of a source at the speed of memory, in the source's own layout.
#pragma once

#include "core/base/types.h"
#include "core/data/source.h"

namespace warpknn {

/// The same stretch of values from each of some lines.
struct Patch {
  Range lines;
  Range values;

  WARPKNN_SHARED constexpr std::size_t size() const {
    return std::size_t{lines.size()} * values.size();
  }
};

/// What a copy met.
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
