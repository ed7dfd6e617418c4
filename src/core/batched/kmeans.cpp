#include "core/batched/kmeans.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "core/index/index.h"
#include "core/knn/recall.h"

namespace warpknn {
namespace {

constexpr std::size_t kSampledRowsPerCell = 128;
constexpr std::size_t kIterations = 6;

/// Writes the mean of the ascending `members`, in the source's units. Leaves `centre` as it is if
/// they have none that can be searched. The rows are read as they are needed, since a sample of
/// wide rows may not fit in memory either.
void move_to_mean(const StreamedRows& data, const std::vector<Row>& members, double* centre) {
  const std::size_t cols = data.rows.shape().cols;
  std::vector<double> row(cols);
  std::vector<double> sum(cols);
  for (const Row member : members) {
    data.rows.read({member, member + 1}, row.data());
    std::transform(sum.begin(), sum.end(), row.begin(), sum.begin(), std::plus<>());
  }
  const Metric metric = data.frame.metric;
  if (members.empty() || (is_angular(metric) && unit_map(sum.data(), cols, metric).gain == 0))
    return;
  const auto count = static_cast<double>(members.size());
  std::transform(sum.begin(), sum.end(), centre, RowMap{0, 1 / count / data.frame.gain});
}

}  // namespace

Nearest assign_cells(const StreamedRows& data, const CellRequest& request) {
  data.workers.progress().enter("clustering");
  const Shape shape = data.rows.shape();
  const std::size_t cells = request.cells;
  const std::vector<Row> training =
      draw_sample(cells * kSampledRowsPerCell, shape.rows, request.seed);
  std::vector<double> centres(cells * shape.cols);
  const IndexRows view(centres.data(), {cells, shape.cols});
  Preview seen = data.seen;
  seen.fits_float = false;

  // A mean differs from its rows in nearly every column, so Hamming keeps rows as its centres.
  const std::size_t iterations = data.frame.metric == Metric::hamming ? 0 : kIterations;
  std::vector<std::vector<Row>> members(cells);
  for (std::size_t cell = 0; cell < cells; ++cell)
    members[cell] = {training[cell * training.size() / cells]};
  for (std::size_t iteration = 0;; ++iteration) {
    data.workers.for_each(cells, [&](std::size_t cell, unsigned /*worker*/) {
      move_to_mean(data, members[cell], &centres[cell * shape.cols]);
      members[cell].clear();
    });
    if (iteration == iterations) return data.stream.search(view, seen, data.rows, request.probes);
    const Nearest homes = data.stream.search(view, seen, data.rows.subset(training), 1);
    for (std::size_t i = 0; i < training.size(); ++i) members[homes[i]->row].push_back(training[i]);
  }
}

}  // namespace warpknn
