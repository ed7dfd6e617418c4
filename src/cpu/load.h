// Copies a source of either layout into row-major memory.
#pragma once

#include <optional>

#include "core/backend.h"
#include "core/frame.h"
#include "cpu/simd/kernels.h"

namespace warpknn::cpu {

/// Writes the source's rows to `out` in their own order, and surveys them. T is float or double.
/// Gives up, and returns nothing, on meeting a value that T cannot hold.
template <class T>
std::optional<Survey> load_and_survey(const GraphJob& job, T* out);

/// Writes source row r to row `positions[r]` of `out`. T is known to hold every value.
template <class T>
void load_in_order(const GraphJob& job, Rows positions, T* out);

}  // namespace warpknn::cpu
