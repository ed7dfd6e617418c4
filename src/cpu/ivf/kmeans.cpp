#include "cpu/ivf/kmeans.h"

#include <algorithm>

#include "core/base/loops.h"
#include "core/ivf/kmeans.h"

#include "cpu/ivf/assign.h"

namespace warpknn::cpu {

Centres::Centres(const Dataset& data, const KmeansParams& kmeans, Scoring& scoring)
    : points_({kmeans.ivf_lists, data.cols()}) {
  const std::vector<Row> sample = draw_all(training_draw(kmeans, data.rows()));
  Groups starting = {count_up(size() + 1), draw_all(starting_draw(kmeans))};
  for (Row& member : starting.members) member = sample[member];

  const Assignment job = {data.table(), sample, points_, data.errors().accumulation, 1};
  std::vector<ListId> nearest(sample.size());
  const auto assign_sample = [&] {
    assign(job, scoring, [&](Row i, Span<Candidate> centres) {
      nearest[i] = static_cast<ListId>(centres[0].position());
    });
    return group(sample, size(), [&](Row i) { return nearest[i]; });
  };
  train_kmeans(starting, kmeans.iterations, assign_sample,
               [&](const Groups& groups) { move_to_means(data, groups, scoring.workers); });
}

/// A centre whose group is empty stays where it is.
void Centres::move_to_means(const Dataset& data, const Groups& groups, Workers& workers) {
  const std::size_t cols = data.cols();
  PerWorker<Buffer<float>> scratch(workers);
  for_each_row(workers, Pieces(size(), 1), [&](Row ivf_list, Worker worker) {
    const Rows rows = groups.rows(groups.range(ivf_list));
    if (rows.size() == 0) return;
    float* const sums = scratch[worker].reserve(cols + kMaxLanes);
    std::fill_n(sums, cols + kMaxLanes, 0.0F);
    for (std::size_t first = 0; first < rows.size(); first += rows_per_item(cols)) {
      worker.checkpoint();
      data.kernels().add_rows(data.table(), rows.slice(first, rows_per_item(cols)), sums);
    }
    std::transform(sums, sums + cols, points_[ivf_list].begin(),
                   [&](float sum) { return sum / static_cast<float>(rows.size()); });
    points_.measure(ivf_list);
  });
}

Placement::Placement(const RowSet& rows, const Centres& centres, std::size_t probes,
                     Scoring& scoring)
    : rows_(rows), centres_(centres), probes_(probes), own_centre_(rows.rows()) {
  rank_ivf_lists(std::min(probes, kFirstRankedLists), scoring);
}

Groups Placement::group_by_own_list(Rows positions) const { return group_by_rank(positions, 0); }

Groups Placement::probing_queries(std::size_t rank, Scoring& scoring) {
  if (rank >= ranked_) rank_ivf_lists(probes_, scoring);
  return group_by_rank(count_up(rows_.rows()), rank);
}

void Placement::rank_ivf_lists(std::size_t count, Scoring& scoring) {
  const std::vector<Row> positions = count_up(rows_.rows());
  ListId* const nearest = nearest_.reserve(count * positions.size());
  const double accumulation = rows_.targets().errors().accumulation;
  const Assignment job = {rows_.table(), positions, centres_.points(), accumulation, count};
  assign(job, scoring, [&](Row position, Span<Candidate> centres) {
    const Row row = rows_.source_row(position);
    own_centre_[row] = centres[0];
    for (std::size_t rank = 0; rank < count; ++rank) {
      nearest[rank * positions.size() + row] = static_cast<ListId>(centres[rank].position());
    }
  });
  ranked_ = count;
}

Groups Placement::group_by_rank(Rows positions, std::size_t rank) const {
  return group(positions, centres_.size(), [&](Row i) { return ivf_list(positions[i], rank); });
}

}  // namespace warpknn::cpu
