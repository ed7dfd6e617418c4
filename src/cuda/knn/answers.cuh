// Copies answers, or facts about them, from the device to the host. Each function has finished when
// it returns.
#pragma once

#include <vector>

#include "cuda/data/dataset.cuh"

namespace warpknn::cuda {

/// Writes the answers of `rows` queries, which are numbered by source row, into the caller's result
/// matrices, with the self column if they have one.
void download_answers(Context& context, Workers& workers, Lists<Neighbour> answers,
                      std::size_t rows, const GraphOutput& output);

/// The distances in the answers of the queries at `positions`, one query after another.
std::vector<double> download_distances(Context& context, const Dataset& data,
                                       Lists<Neighbour> answers, const std::vector<Row>& positions);

/// The ascending positions of the `count` queries of `data` whose last neighbour is farthest away.
std::vector<Row> download_farthest(Context& context, const Dataset& data, Lists<Neighbour> answers,
                                   std::size_t count);

}  // namespace warpknn::cuda
