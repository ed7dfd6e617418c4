// k-means of rows that need not fit on the device.
//
// The centres are kept on the host, and the rows are read from their source as they are needed.
// The result does not depend on the number of threads.
#pragma once

#include <cstddef>
#include <vector>

#include "core/batched/scan.h"

namespace warpknn {

/// The rows to cluster: a whole source, as queries. `stats` and `scaling` come from
/// `scan_statistics`.
struct BatchedRows {
  BatchedScan& batched_scan;
  const Queries& rows;
  const SampleStatistics& stats;
  Scaling scaling;
  Workers& workers;
};

/// Runs k-means on a sample of its own size, and gives each row its `kmeans.probes` nearest IVF
/// lists. The scan must have planned for that many neighbours.
Nearest assign_ivf_lists(const BatchedRows& data, const KmeansParams& kmeans);

/// Runs k-means on every row of `sample`, which has at least `count`. Returns `count` centres,
/// row-major, which can be searched under `metric` as the rows can. Throws InputError if a row
/// can't be. The metric must not be the inner product.
std::vector<double> find_centres(Backend& backend, const Source& sample, Metric metric,
                                 std::size_t count, Workers& workers);

}  // namespace warpknn
