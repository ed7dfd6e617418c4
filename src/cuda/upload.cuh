// Takes a source to the device in one read.
#pragma once

#include <optional>

#include "core/backend.h"
#include "cuda/runtime/context.cuh"

namespace warpknn::cuda {

/// Fills the row-major device array `rows` with the job's source, for T float or double. `centre`
/// is the preview's, on the device. Stops early, and returns nothing, if T would change a value.
template <typename T>
std::optional<Survey> upload_rows(Context& context, const GraphJob& job, const double* centre,
                                  T* rows);

}  // namespace warpknn::cuda
