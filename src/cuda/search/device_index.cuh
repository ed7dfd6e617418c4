// Rows that stay on the device between searches.
#pragma once

#include <memory>

#include "core/backend/device_index.h"
#include "cuda/backend.h"

namespace warpknn::cuda {

std::unique_ptr<Reference> load_reference(const Settings& settings, const ReferenceJob& job);

}  // namespace warpknn::cuda
