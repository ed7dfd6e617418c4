#include "core/batched/kmeans.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "core/index/index.h"
#include "core/knn/recall.h"

namespace warpknn {
namespace {

constexpr std::size_t kSampledRowsPerIvfList = 128;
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
  const Metric metric = data.scaling.metric;
  if (members.empty() || (is_angular(metric) && unit_map(sum.data(), cols, metric).gain == 0))
    return;
  const auto count = static_cast<double>(members.size());
  std::transform(sum.begin(), sum.end(), centre, RowMap{0, 1 / count / data.scaling.gain});
}

}  // namespace

Nearest assign_ivf_lists(const StreamedRows& data, const IvfListRequest& request) {
  data.workers.progress().enter("clustering");
  const Shape shape = data.rows.shape();
  const std::size_t ivf_lists = request.ivf_lists;
  const std::vector<Row> training =
      draw_sample(ivf_lists * kSampledRowsPerIvfList, shape.rows, request.seed);
  std::vector<double> centres(ivf_lists * shape.cols);
  const IndexRows view(centres.data(), {ivf_lists, shape.cols});
  SampleStatistics seen = data.seen;
  seen.fits_float = false;

  // A mean differs from its rows in nearly every column, so Hamming keeps rows as its centres.
  const std::size_t iterations = data.scaling.metric == Metric::hamming ? 0 : kIterations;
  std::vector<std::vector<Row>> members(ivf_lists);
  for (std::size_t ivf_list = 0; ivf_list < ivf_lists; ++ivf_list)
    members[ivf_list] = {training[ivf_list * training.size() / ivf_lists]};
  for (std::size_t iteration = 0;; ++iteration) {
    data.workers.for_each(ivf_lists, [&](std::size_t ivf_list, unsigned /*worker*/) {
      move_to_mean(data, members[ivf_list], &centres[ivf_list * shape.cols]);
      members[ivf_list].clear();
    });
    if (iteration == iterations)
      return data.batched_scan.search(view, seen, data.rows, request.probes);
    const Nearest assignments = data.batched_scan.search(view, seen, data.rows.subset(training), 1);
    for (std::size_t i = 0; i < training.size(); ++i)
      members[assignments[i]->row].push_back(training[i]);
  }
}

}  // namespace warpknn
