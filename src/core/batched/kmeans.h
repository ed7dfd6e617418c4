// k-means of rows that need not fit on the device.
//
// The centres are kept on the host, row-major and in the source's units. The rows are read from
// their source as they are needed. The result does not depend on the number of threads.
#pragma once

#include <cstddef>
#include <vector>

#include "core/batched/scan.h"

namespace warpknn {

/// How rows are compared with centres. `stats` and `scaling` come from `scan_statistics`, of rows
/// whose range holds every centre.
struct BatchedSpace {
  BatchedScan& batched_scan;
  const SampleStatistics& stats;
  Scaling scaling;
  Workers& workers;
};

/// The `width` nearest of the `centres`, for each of the `queries`.
Nearest nearest_centres(const BatchedSpace& space, const std::vector<double>& centres,
                        const Queries& queries, std::size_t width);

/// Runs k-means on the ascending `training` rows, which are at least `count`. Returns that many
/// centres, which can be searched as the rows can.
std::vector<double> train_centres(const BatchedSpace& space, const Queries& rows,
                                  const std::vector<Row>& training, std::size_t count);

/// The same for every row of `sample`. Throws InputError if a row can't be searched under `metric`,
/// which must not be the inner product.
std::vector<double> find_centres(Backend& backend, const Source& sample, Metric metric,
                                 std::size_t count, Workers& workers);

}  // namespace warpknn
