// Measures a loaded index's Calibration (core/index/calibration.h).
//
// It draws each family of queries, solves them exactly, and runs beam searches of growing length
// until none misses.
#pragma once

#include <cstdint>

#include "core/index/calibration.h"
#include "core/search/strategies.h"

namespace warpknn {

struct CalibrationJob {
  Targets targets;
  /// The index's rows as it stores them, and their metric.
  const Source& rows;
  Metric metric;
  /// How a query is made from such a row.
  QueryForm form;
  std::uint32_t degree;
  Workers& workers;
};

/// The result depends only on the index and the kind of device.
Calibration calibrate_beams(const CalibrationJob& job);

}  // namespace warpknn
