// The exact graph of rows that are on a device, and the steps that NN-descent shares with it.
#pragma once

#include <cstddef>

#include "core/knn/exact.h"
#include "core/knn/graph_request.h"

namespace warpknn {

/// Rows that are sorted into IVF lists, of which a graph is wanted.
struct SortedRows : ScanSetup {
  /// Sorts the rows of `dataset`. The caller then sets `traits`, `shape` and `others`.
  SortedRows(DeviceDataset& dataset, const KmeansParams& kmeans, Progress& reports);

  DescentScan& start_lists(std::size_t width) const;
  Problem problem(KnnScan& lists) const { return {*this, lists, scan.ivf_lists(), progress}; }

  GraphScan& scan;
  Progress& progress;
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
