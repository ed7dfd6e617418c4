// Probing: compares each query with the rows of the IVF lists nearest to it. That gives the
// candidate lists their first entries, for NN-descent to refine or an exact scan to prune by.
#pragma once

#include <vector>

#include "cuda/ivf/kmeans.cuh"

namespace warpknn::cuda {

/// The tasks that compare slots [starts[c], starts[c + 1]) with the rows of IVF list c, for all c.
TaskList visit_ivf_lists(const IvfLists& ivf_lists, const std::vector<Row>& starts);

/// Offers each query's candidate list the rows of its nearest IVF lists of these `ranks`, where
/// rank 0 is the nearest. Does not wait.
void probe(Context& context, const ScanState& state, Range ranks);

}  // namespace warpknn::cuda
