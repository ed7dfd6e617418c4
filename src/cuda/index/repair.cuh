// The last step of graph optimisation (see core/index/optimise.h). Afterwards every row can be
// reached from one of the graph's *entries*, the rows where a search starts. The result does not
// depend on the order in which threads run.
#pragma once

#include <vector>

#include "cuda/runtime/context.cuh"
#include "cuda/views.cuh"

namespace warpknn::cuda {

/// Changes some of `edges` in place, and returns the entries, ascending.
std::vector<Row> repair(Context& context, Lists<Row> edges, std::size_t rows);

}  // namespace warpknn::cuda
