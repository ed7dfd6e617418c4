// Shared neighbours: retrieve the holders of a batch of lists from a multiset, sort and count.
#pragma once

#include <memory>

#include "core/graph/snn.h"
#include "cuda/backend.h"

namespace warpknn::cuda {

std::unique_ptr<SnnEngine> load_snn(const Settings& settings, const SnnJob& job);

}  // namespace warpknn::cuda
