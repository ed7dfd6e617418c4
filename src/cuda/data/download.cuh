// Takes answers to the host.
#pragma once

#include <vector>

#include "cuda/data/dataset.cuh"

namespace warpknn::cuda {

struct Answers {
  /// Numbered by the queries' source rows.
  Lists<Neighbour> lists;
  std::size_t count;
  GraphOutput output;
};

/// `ScanEngine::finish`.
void download_answers(Context& context, Workers& workers, const Answers& answers);

/// `ScanEngine::distances`.
std::vector<double> download_distances(Context& context, const Dataset& data,
                                       Lists<Neighbour> answers, const std::vector<Row>& positions);

/// `ScanEngine::farthest`, for the queries `data`.
std::vector<Row> download_farthest(Context& context, const Dataset& data, Lists<Neighbour> answers,
                                   std::size_t count);

}  // namespace warpknn::cuda
