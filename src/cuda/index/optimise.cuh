// From neighbour lists to a search graph, as core/index/optimise.h describes, wholly on the device.
#pragma once

#include <vector>

#include "cuda/data/dataset.cuh"

namespace warpknn::cuda {

struct Link {
  const Dataset& data;
  Lists<Candidate> lists;
  /// Host memory.
  ListView<Row> edges;
};

/// `GraphEngine::optimise_graph`.
std::vector<Row> optimise_graph(Context& context, Workers& workers, const Link& optimise_graph);

/// A permutation on the device: the new number of each row.
struct Renumbering {
  const Row* numbers;
  std::size_t rows;
};

/// Writes the same graph with its rows renumbered. Does not wait.
void renumber(const Queue& queue, Lists<Row> edges, Renumbering renumbering, Row* out);

}  // namespace warpknn::cuda
