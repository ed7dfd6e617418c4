// k-means of rows that need not fit on the device.
//
// The centres are kept on the host, and the rows are read from their source as they are needed.
// The result does not depend on the number of threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/batched/scan.h"

namespace warpknn {

/// The rows to cluster: a whole source, as queries. `seen` and `scaling` come from
/// `scan_statistics`.
struct BatchedRows {
  BatchedScan& batched_scan;
  const Queries& rows;
  const SampleStatistics& seen;
  Scaling scaling;
  Workers& workers;
};

struct IvfListRequest {
  std::size_t ivf_lists = 1;  ///< at most the rows
  std::size_t probes = 1;     ///< at most `ivf_lists`, and the width that the scan has planned for
  std::uint64_t seed = 0;
};

/// Runs k-means on a sample, and gives each row its `probes` nearest IVF lists.
Nearest assign_ivf_lists(const BatchedRows& data, const IvfListRequest& request);

/// Runs k-means on every row of `sample`, which has at least `count`. Returns `count` centres,
/// row-major, which can be searched under `metric` as the rows can. Throws InputError if a row
/// can't be. The metric must not be the inner product.
std::vector<double> find_centres(Backend& backend, const Source& sample, Metric metric,
                                 std::size_t count, Workers& workers);

}  // namespace warpknn
