// Exact answers: a filter scan, a wider one for the rows it cannot certify, then a scan in double.
#pragma once

#include <cstddef>
#include <vector>

#include "core/backend.h"
#include "core/scan_plan.h"

namespace warpknn {

/// A clustered data set, as the routes see it.
struct Problem {
  GraphEngine& engine;
  Progress& progress;
  DeviceTraits traits;
  Shape shape;
  std::size_t others;  ///< neighbours to find for each row; at least 1
  std::size_t probes;  ///< `Clustering::probes`
  CellMap cells;

  /// Rules out the cells that the rows' current lists allow. Needed before any exact solve.
  void prune() { cells.needs = engine.needed_cells(); }

  std::vector<Row> all_rows() const;
};

/// How many rows each fallback took.
struct Fallbacks {
  std::size_t rescanned = 0;
  std::size_t direct = 0;
};

/// Gives ascending `rows` their exact answers.
Fallbacks solve_exactly(Problem& problem, std::vector<Row> rows);

}  // namespace warpknn
