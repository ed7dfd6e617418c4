// The exact graph of rows that are on a device, and the steps that NN-descent shares with it.
#pragma once

#include <cstddef>

#include "core/knn/exact.h"
#include "core/knn/graph_request.h"

namespace warpknn {

/// Rows that are sorted into IVF lists, of which a graph is wanted.
struct SortedRows {
  /// Sorts the rows of `dataset`, which has this shape.
  SortedRows(DeviceDataset& dataset, Shape size, const KmeansParams& kmeans, Progress& reports);

  DescentScan& start_lists(std::size_t width) const;
  Problem problem(KnnScan& lists) const;

  GraphScan& scan;
  Shape shape;
  std::size_t probes;
  Norm norm;
  Progress& progress;
  /// The caller sets these. `others` is the number of neighbours of a row, not counting itself.
  DeviceTraits traits;
  std::size_t others = 1;
};

/// A graph whose every row has an answer. It stays on the device until `scan.write()`.
struct DeviceGraphResult {
  KnnScan& scan;
  GraphReport report;
};

DeviceGraphResult exact_graph(const SortedRows& sorted);

/// The same, from candidate lists that are in any state. Better lists make it faster.
DeviceGraphResult finish_exactly(Problem& problem);

}  // namespace warpknn
