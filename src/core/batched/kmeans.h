// k-means of more rows than fit on the device.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/batched/scan.h"

namespace warpknn {

/// A whole source as queries, after `scan_statistics`.
struct StreamedRows {
  BatchedScan& batched_scan;
  const Queries& rows;
  const SampleStatistics& seen;
  Scaling scaling;
  Workers& workers;
};

struct IvfListRequest {
  std::size_t ivf_lists = 1;  ///< at most the rows
  std::size_t probes = 1;  ///< at most `ivf_lists`, and the width that the stream has planned for
  std::uint64_t seed = 0;
};

/// Runs k-means on a sample, and gives each row its `probes` nearest cells.
Nearest assign_ivf_lists(const StreamedRows& data, const IvfListRequest& request);

}  // namespace warpknn
