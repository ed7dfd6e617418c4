// Graph optimisation on the GPU: turns candidate lists into a search graph, by the steps that
// core/index/optimise.h describes. Only the finished graph is copied to the host.
#pragma once

#include <vector>

#include "cuda/data/dataset.cuh"

namespace warpknn::cuda {

struct Link {
  const Dataset& data;
  Lists<Candidate> lists;
  /// The output, in host memory and numbered by source rows.
  ListView<Row> edges;
};

/// Fills the edges, and returns the source rows of the graph's entries, where searches start.
std::vector<Row> optimise_graph(Context& context, Workers& workers, const Link& optimise_graph);

/// A permutation on the device: the new number of each row.
struct Renumbering {
  const Row* numbers;
  std::size_t rows;
};

/// Writes the same graph with its rows renumbered. Does not wait.
void renumber(const Queue& queue, Lists<Row> edges, Renumbering renumbering, Row* out);

}  // namespace warpknn::cuda
