#include "core/batched/kmeans.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include "core/base/loops.h"
#include "core/ivf/kmeans.h"

namespace warpknn {
namespace {

constexpr std::size_t kIterations = 6;

/// The rows of each IVF list.
using Members = std::vector<std::vector<Row>>;

/// Writes the mean of the ascending `members`, in the source's units. Leaves `centre` as it is if
/// they have none that can be searched. The rows are read as they are needed, since a sample of
/// wide rows may not fit in memory either.
void move_to_mean(const Queries& rows, const Scaling& scaling, const std::vector<Row>& members,
                  double* centre) {
  const std::size_t cols = rows.shape().cols;
  std::vector<double> row(cols);
  std::vector<double> sum(cols);
  for (const Row member : members) {
    rows.read({member, member + 1}, row.data());
    std::transform(sum.begin(), sum.end(), row.begin(), sum.begin(), std::plus<>());
  }
  const Metric metric = scaling.metric;
  if (members.empty() || (is_angular(metric) && unit_map(sum.data(), cols, metric).gain == 0))
    return;
  const auto count = static_cast<double>(members.size());
  std::transform(sum.begin(), sum.end(), centre, RowMap{0, 1 / count / scaling.gain});
}

}  // namespace

Nearest nearest_centres(const BatchedSpace& space, const std::vector<double>& centres,
                        const Queries& queries, std::size_t width) {
  const std::size_t cols = queries.shape().cols;
  const IndexRows view(centres.data(), {centres.size() / cols, cols});
  SampleStatistics stats = space.stats;
  stats.type = ValueType::float64;
  return space.batched_scan.search(view, stats, count_up(view.shape().rows), queries, width);
}

std::vector<double> train_centres(const BatchedSpace& space, const Queries& rows,
                                  const std::vector<Row>& training, std::size_t count) {
  space.workers.progress().enter("clustering");
  const std::size_t cols = rows.shape().cols;
  std::vector<double> centres(count * cols);
  // A mean differs from its rows in nearly every column, so Hamming keeps rows as its centres.
  const std::size_t iterations = space.scaling.metric == Metric::hamming ? 0 : kIterations;
  Members starting(count);
  for (std::size_t i = 0; i < count; ++i) starting[i] = {training[i * training.size() / count]};
  const auto assign = [&] {
    const Nearest nearest = nearest_centres(space, centres, rows.subset(training), 1);
    Members members(count);
    for (std::size_t i = 0; i < training.size(); ++i)
      members[nearest[i]->row].push_back(training[i]);
    return members;
  };
  train_kmeans(starting, iterations, assign, [&](const Members& members) {
    space.workers.for_each(count, [&](std::size_t centre, unsigned /*worker*/) {
      move_to_mean(rows, space.scaling, members[centre], &centres[centre * cols]);
    });
  });
  return centres;
}

std::vector<double> find_centres(Backend& backend, const Source& sample, Metric metric,
                                 std::size_t count, Workers& workers) {
  SampleStatistics stats = sample_statistics(sample, metric, workers);
  const Scaling scaling = scan_statistics(sample, stats, workers);
  BatchedScan scan(backend, Workload::queries(sample.shape(), 1), workers);
  const Queries rows(sample, {scaling, std::nullopt});
  return train_centres({scan, stats, scaling, workers}, rows, count_up(sample.shape().rows), count);
}

}  // namespace warpknn
