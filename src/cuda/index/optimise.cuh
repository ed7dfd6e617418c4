// Graph optimisation on the GPU: turns candidate lists into a search graph, by the steps that
// core/index/optimise.h describes. Only the finished graph is copied to the host.
#pragma once

#include <vector>

#include "cuda/data/dataset.cuh"

namespace warpknn::cuda {

/// Fills `out`, which is in host memory and numbered by source rows. Returns the source rows of the
/// graph's entries, where searches start.
std::vector<Row> optimise_graph(Context& context, Workers& workers, const Dataset& data,
                                Lists<Candidate> lists, ListView<Row> out);

/// Gives row i of a graph the number `numbers[i]`. Its `entries` change in place, and its edges are
/// written to `out`. Does not wait.
void renumber(const Queue& queue, const Buffer<Row>& numbers, Lists<Row> edges,
              const Buffer<Row>& entries, Row* out);

}  // namespace warpknn::cuda
