#include "cpu/ivf/kmeans.h"

#include <algorithm>
#include <cmath>

#include "core/base/loops.h"
#include "core/ivf/kmeans.h"

#include "cpu/ivf/assign.h"
#include "cpu/ivf/centre_order.h"

namespace warpknn::cpu {

Centres::Centres(const Dataset& data, const ScoreForm& rows, const KmeansParams& kmeans,
                 Scoring& scoring)
    : points_({kmeans.ivf_lists, data.cols()}), accumulation_(rows.errors().accumulation) {
  const std::vector<Row> sample = draw_all(training_draw(kmeans, data.rows()));
  Groups starting = {count_up(size() + 1), draw_all(starting_draw(kmeans))};
  for (Row& member : starting.members) member = sample[member];

  std::vector<ListId> nearest(sample.size());
  const auto assign_sample = [&] {
    const Assignment job = {rows.targets(), sample, table(), size(), accumulation_, 1};
    assign(job, scoring, [&](Rows some, const Lists& centres) {
      for (Row i = 0; i < some.size(); ++i)
        nearest[some[i]] = static_cast<ListId>(centres[i][0].position());
    });
    return group(sample, size(), [&](Row i) { return nearest[i]; });
  };
  train_kmeans(starting, kmeans.iterations, assign_sample, [&](const Groups& groups) {
    move_to_means(data, groups, scoring.workers);
    if (rows.is_coded()) codes_.emplace(points_.table(), size(), data, scoring.workers);
  });
  renumber(scoring);
  tabulate(scoring, [](float score) { return score > 0 ? 0.5F / std::sqrt(score) : 0; });
}

void Centres::renumber(Scoring& scoring) {
  tabulate(scoring, [](float score) { return score; });
  points_.reorder(order_centres(size(), [&](Row a, Row b) { return gaps_[a * size() + b]; }));
  if (codes_) codes_->update(scoring.workers);
}

template <class FromScore>
void Centres::tabulate(Scoring& scoring, FromScore from_score) {
  gaps_.reserve(size() * size());
  const Pieces blocks = blocks_of(first_rows(size()));
  for_each_row(scoring.workers, {blocks.size() * blocks.size(), 1}, [&](Row pair, Worker worker) {
    const Range from = blocks[pair / blocks.size()];
    const Range to = blocks[pair % blocks.size()];
    const Scores scores =
        scoring.scorers[worker].cross({table(), Sequence(from)}, {table(), Sequence(to)}, worker);
    for (Row a = from.begin; a < from.end; ++a) {
      const Span<float> line = scores.line(a - from.begin);
      std::transform(line.begin(), line.end(), &gaps_[a * size() + to.begin], from_score);
    }
  });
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

Placement::Placement(const RowSet& rows, const Table& table, const Centres& centres,
                     std::size_t probes, Scoring& scoring)
    : rows_(rows), table_(table), centres_(centres), probes_(probes), own_centre_(rows.rows()) {
  rank_at_least(1, scoring);
}

void Placement::rank_at_least(std::size_t count, Scoring& scoring) {
  if (ranked_ >= std::min(count, probes_)) return;
  rank_ivf_lists(count > kFirstRankedLists ? probes_ : std::min(probes_, kFirstRankedLists),
                 scoring);
}

void Placement::forget_near_lists() {
  nearest_ = {};
  ranked_ = 0;
}

Groups Placement::group_by_own_list(Rows positions) const {
  return group(positions, centres_.size(),
               [&](Row i) { return own_centre(positions[i]).position(); });
}

void Placement::rank_ivf_lists(std::size_t count, Scoring& scoring) {
  const std::vector<Row> positions = count_up(rows_.rows());
  NearList* const nearest = nearest_.reserve(count * positions.size());
  const Assignment job = {
      table_, positions, centres_.table(), centres_.size(), centres_.accumulation(), count};
  assign(job, scoring, [&](Rows some, const Lists& lists) {
    Row rows[kBlockRows] = {};
    for (Row i = 0; i < some.size(); ++i) rows[i] = rows_.source_row(some[i]);
    for (Row i = 0; i < some.size(); ++i) {
      if (i + kQueriesAhead < some.size()) {
        prefetch(&own_centre_[rows[i + kQueriesAhead]], 1);
        prefetch_unaligned(nearest + rows[i + kQueriesAhead] * count, count);
      }
      const Span<Candidate> centres = lists[i];
      const Candidate own = own_centre_[rows[i]] = centres[0];
      std::transform(
          centres.begin(), centres.end(), nearest + rows[i] * count, [&](Candidate centre) {
            return NearList(centre.position(), centres_.distance_to_bisector(own, centre));
          });
    }
  });
  ranked_ = count;
}

}  // namespace warpknn::cpu
