// Brute force in double: computes every pair from the differences of its mapped values. It is exact
// for any data but slow, so it serves the queries that reduced rows are too coarse to answer.
#pragma once

#include "cuda/data/dataset.cuh"
#include "cuda/knn/tasks.cuh"

namespace warpknn::cuda {

struct BruteForceScan {
  /// The position of the query in each slot.
  const Row* query_rows = nullptr;
  /// Empty at first. Afterwards each holds its query's nearest allowed targets.
  Lists<Neighbour> lists;
};

/// Does not wait for its last launch.
void scan_by_brute_force(Context& context, const Sides& sides, const BruteForceScan& scan,
                         const TaskList& work);

}  // namespace warpknn::cuda
