// k-means of more rows than fit on the device.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/batched/scan.h"

namespace warpknn {

/// A whole source as queries, after `survey_whole`.
struct StreamedRows {
  Stream& stream;
  const Queries& rows;
  const Preview& seen;
  Frame frame;
  Workers& workers;
};

struct CellRequest {
  std::size_t cells = 1;   ///< at most the rows
  std::size_t probes = 1;  ///< at most `cells`, and the width that the stream has planned for
  std::uint64_t seed = 0;
};

/// Runs k-means on a sample, and gives each row its `probes` nearest cells.
Nearest assign_cells(const StreamedRows& data, const CellRequest& request);

}  // namespace warpknn
