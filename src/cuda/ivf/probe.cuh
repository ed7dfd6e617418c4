// The start of the lists: scans of each row's nearest cells.
#pragma once

#include <vector>

#include "cuda/ivf/kmeans.cuh"

namespace warpknn::cuda {

/// The tasks in which slots [starts[c], starts[c + 1]) meet the rows of cell c.
TaskList visit_ivf_lists(const IvfLists& ivf_lists, const std::vector<Row>& starts);

/// `ScanEngine::probe_all`. Does not wait.
void probe(Context& context, const Visit& visit, Range ranks);

}  // namespace warpknn::cuda
