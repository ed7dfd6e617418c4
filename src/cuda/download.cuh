// Takes answers to the host.
#pragma once

#include <vector>

#include "cuda/dataset.cuh"

namespace warpknn::cuda {

/// `GraphEngine::finish`. `answers` are numbered by the source's rows.
void download_graph(Context& context, const GraphJob& job, Lists<Neighbour> answers);

/// `GraphEngine::distances`.
std::vector<double> download_distances(Context& context, const Dataset& data,
                                       Lists<Neighbour> answers, const std::vector<Row>& positions);

}  // namespace warpknn::cuda
