// K-means cells: they order the rows, route the start of NN-descent and prune exact scans.
#pragma once

#include <cstdint>
#include <vector>

#include "cuda/dataset.cuh"
#include "cuda/group.cuh"

namespace warpknn::cuda {

struct Cells {
  FilterBuffer centres;
  std::vector<Row> starts;
  /// Entry rank * rows + position is that row's `rank`-th nearest cell.
  Buffer<Cell> nearest;
};

/// `GraphEngine::cluster`. Reorders `data`.
Cells cluster(Context& context, Dataset& data, const Clustering& clustering);

/// `GraphEngine::probe`. Does not wait.
void probe(Context& context, const Dataset& data, const Cells& cells, Lists<Candidate> lists,
           std::size_t rank);

/// `GraphEngine::needed_cells`, for `others` neighbours.
std::vector<std::uint8_t> needed_cells(Context& context, const Dataset& data, const Cells& cells,
                                       Lists<Candidate> lists, std::size_t others);

}  // namespace warpknn::cuda
