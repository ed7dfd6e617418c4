// The shared-nearest-neighbour graph on the GPU. The *reverse neighbours* of a row are the rows
// that list it. Two rows share a neighbour if both are among its reverse neighbours, so:
//
// 1. A multiset maps each row to its reverse neighbours.
// 2. For a batch of rows, looking up every listed neighbour gives one record for each pair of rows
// and neighbour that they share.
// 3. Sorting brings the records of a pair together. They are combined, and weak pairs dropped.
//
// The counter has a Context of its own, and follows the contract of SnnCounter in core/graph/snn.h.
#pragma once

#include <memory>

#include "core/graph/snn.h"
#include "cuda/backend.h"

namespace warpknn::cuda {

std::unique_ptr<SnnCounter> load_snn(const Settings& settings, const SnnJob& job);

}  // namespace warpknn::cuda
