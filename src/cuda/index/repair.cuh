// Makes every row of a search graph reachable, as core/index/optimise.h describes.
#pragma once

#include <vector>

#include "cuda/runtime/context.cuh"
#include "cuda/views.cuh"

namespace warpknn::cuda {

/// Returns the entries, ascending.
std::vector<Row> repair(Context& context, Lists<Row> edges, std::size_t rows);

}  // namespace warpknn::cuda
