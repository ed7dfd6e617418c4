#include "core/ivf/kmeans.h"

#include <algorithm>
#include <cmath>

#include "core/base/random.h"

namespace warpknn {
namespace {

constexpr std::size_t kMinCells = 4;
/// The table of which cell needs which grows with the square of this.
constexpr std::size_t kMaxCells = 8192;
constexpr std::size_t kTrainingRowsPerCell = 32;
constexpr std::size_t kClusteringIterations = 4;

/// Assigning rows to cells costs rows * cells pairs and a probe rows^2 / cells, so beyond the
/// device's favourite size the count grows as the root of the rows.
std::size_t count_cells(std::size_t rows, std::size_t others, const DeviceTraits& traits) {
  const auto balanced = static_cast<std::size_t>(2 * std::sqrt(static_cast<double>(rows)));
  const std::size_t cells =
      std::min({rows / std::max(traits.cell_rows, 4 * others), balanced, kMaxCells});
  return cells < kMinCells ? 1 : cells;
}

}  // namespace

Clustering plan_clustering(std::size_t rows, std::size_t others, const DeviceTraits& traits,
                           std::uint64_t seed) {
  Clustering clustering;
  clustering.cells = count_cells(rows, others, traits);
  clustering.probes = std::min<std::size_t>(others <= 32 ? 32 : 64, clustering.cells);
  clustering.training_rows = std::min(clustering.cells * kTrainingRowsPerCell, rows);
  clustering.iterations = clustering.cells > 1 ? kClusteringIterations : 0;
  clustering.seed = mix(seed, 0);
  return clustering;
}

}  // namespace warpknn
