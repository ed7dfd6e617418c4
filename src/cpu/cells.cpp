#include "cpu/cells.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/hash.h"

namespace warpknn::cpu {
namespace {

/// Groups the numbers below `shape.rows` into `shape.cols` cells, by `cell_of(number)`.
template <class CellOf>
Groups group(Shape shape, CellOf cell_of) {
  Groups groups = {std::vector<Row>(shape.cols + 1), std::vector<Row>(shape.rows)};
  std::vector<Cell> cells(shape.rows);
  for (Row i = 0; i < shape.rows; ++i) ++groups.starts[(cells[i] = cell_of(i)) + 1];
  std::partial_sum(groups.starts.begin(), groups.starts.end(), groups.starts.begin());
  std::vector<Row> next = groups.starts;
  for (Row i = 0; i < shape.rows; ++i) groups.members[next[cells[i]]++] = i;
  return groups;
}

std::vector<Row> drawn(Draw draw) {
  std::vector<Row> rows(draw.count);
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = draw[i];
  return rows;
}

float round_outward(double bound) {
  return static_cast<float>(bound * ErrorModel::kSlack + ErrorModel::kUnderflow);
}

}  // namespace

Centres::Centres(Shape shape)
    : values_(shape.rows * shape.cols + kMaxLanes),
      origin_(shape.cols + kMaxLanes),
      norms_(shape.rows) {
  table_.floats = values_.data();
  table_.cols = shape.cols;
  table_.float_filter.centre = origin_.data();
  table_.norms = norms_.data();
}

void Centres::move_to_means(const Dataset& data, const Groups& groups) {
  const std::size_t cols = data.cols();
  PerWorker<Buffer<float>> scratch(data.workers());
  for_each_row(data.workers(), Pieces(size(), 1), [&](Row cell, Worker worker) {
    const Rows rows = groups.rows(groups.range(cell));
    if (rows.size() == 0) return;
    float* const sums = scratch[worker].reserve(cols + kMaxLanes);
    std::fill_n(sums, cols + kMaxLanes, 0.0F);
    for (std::size_t first = 0; first < rows.size(); first += rows_per_item(cols)) {
      worker.checkpoint();
      data.kernels().add_rows(data.table(), rows.slice(first, rows_per_item(cols)), sums);
    }
    float* const centre = &values_[cell * cols];
    double norm = 0;
    for (std::size_t col = 0; col < cols; ++col) {
      centre[col] = sums[col] / static_cast<float>(rows.size());
      norm += double{centre[col]} * centre[col];
    }
    norms_[cell] = static_cast<float>(norm);
  });
}

/// Calls `visit(i, centres)` with the `count` nearest centres of each `rows[i]`, in parallel.
template <class Visit>
void Cells::find_nearest(Rows rows, std::size_t count, Visit visit) const {
  PerWorker<Lists> scratch(data_.workers(), data_.kernels());
  const Pieces targets = blocks_of(first_rows(size()));
  const Pieces blocks =
      blocks_of(first_rows(rows.size()), fair_block(rows.size(), data_.workers()));
  for_each_item(data_.workers(), blocks, [&](Range queries, Worker worker) {
    const Block left = {data_.table(), rows.slice(queries.begin, queries.size())};
    Lists& lists = scratch[worker];
    lists.reshape({queries.size(), count});
    for (Row i = 0; i < queries.size(); ++i) lists.clear(i);
    for (std::size_t block = 0; block < targets.size(); ++block) {
      const Sequence cells(targets[block]);
      const Scores scores = scorers_[worker].cross(left, {centres_.table(), cells}, worker);
      for (Row i = 0; i < queries.size(); ++i) lists.offer(i, scores.line(i), cells.data());
    }
    for (Row i = 0; i < queries.size(); ++i) visit(queries.begin + i, lists[i]);
  });
}

Cells::Cells(Dataset& data, const Clustering& clustering, PerWorker<Scorer>& scorers)
    : data_(data),
      scorers_(scorers),
      centres_({clustering.cells, data.cols()}),
      probes_(clustering.probes),
      own_centre_(data.rows()) {
  train(clustering);
  rank_cells(std::min(probes_, kUsualProbes));
  Groups cells = visitors(0);
  starts_ = std::move(cells.starts);
  data.reorder(std::move(cells.members));
}

void Cells::train(const Clustering& clustering) {
  const std::vector<Row> sample =
      drawn({mix(clustering.seed, 0), clustering.training_rows, data_.rows()});
  const auto move_centres = [&](Groups groups) {
    for (Row& member : groups.members) member = sample[member];
    centres_.move_to_means(data_, groups);
  };
  const Draw one_each = {0, size() + 1, size() + 1};
  move_centres({drawn(one_each), drawn({mix(clustering.seed, 1), size(), sample.size()})});

  std::vector<Cell> cells(sample.size());
  for (std::size_t iteration = 0; iteration < clustering.iterations; ++iteration) {
    find_nearest(sample, 1, [&](Row i, Span<Candidate> centres) {
      cells[i] = static_cast<Cell>(centres[0].position());
    });
    move_centres(group({sample.size(), size()}, [&](Row i) { return cells[i]; }));
  }
}

void Cells::rank_cells(std::size_t count) {
  const std::size_t rows = data_.rows();
  Cell* const nearest = nearest_.reserve(count * rows);
  find_nearest(drawn({0, rows, rows}), count, [&](Row position, Span<Candidate> centres) {
    const Row row = data_.source_row(position);
    own_centre_[row] = centres[0];
    for (std::size_t rank = 0; rank < count; ++rank) {
      nearest[rank * rows + row] = static_cast<Cell>(centres[rank].position());
    }
  });
  ranked_ = count;
}

Groups Cells::visitors(std::size_t rank) {
  if (rank >= ranked_) rank_cells(probes_);
  const Cell* const cells = &nearest_[rank * data_.rows()];
  return group({data_.rows(), size()}, [&](Row row) { return cells[data_.source_row(row)]; });
}

std::vector<CellExtent> Cells::extents(const Lists& lists, std::size_t last) const {
  std::vector<CellExtent> extents(size());
  for_each_row(data_.workers(), Pieces(size(), 1), [&](Row cell, Worker) {
    double radius = 0;
    double reach = 0;
    for (Row row = range(cell).begin; row < range(cell).end; ++row) {
      const RowNorm norm = data_.norm(row);
      const double out = data_.errors().reach(norm, own_centre(row));
      radius = std::max(radius, out);
      reach = std::max(reach, out + data_.errors().reach(norm, lists[row][last]));
    }
    extents[cell] = {round_outward(radius), round_outward(reach)};
  });
  return extents;
}

std::vector<std::uint8_t> Cells::needs(const Lists& lists, std::size_t last) const {
  const std::vector<CellExtent> extent = extents(lists, last);
  const Table& table = centres_.table();
  const auto may_need = [&](Row a, Row b, float score) {
    const double error = data_.errors().accumulation * (double{table.norms[a]} + table.norms[b]);
    const double apart = std::sqrt(std::max(score - error - ErrorModel::kUnderflow, 0.0));
    return extent[a].may_need(extent[b], apart);
  };
  std::vector<std::uint8_t> needs(size() * size());
  const Pieces blocks = blocks_of(first_rows(size()));
  const Pieces block_pairs(blocks.size() * blocks.size(), 1);
  for_each_row(data_.workers(), block_pairs, [&](Row pair, Worker worker) {
    const Range from = blocks[pair / blocks.size()];
    const Range to = blocks[pair % blocks.size()];
    const Scores scores =
        scorers_[worker].cross({table, Sequence(from)}, {table, Sequence(to)}, worker);
    for (Row a = from.begin; a < from.end; ++a) {
      for (Row b = to.begin; b < to.end; ++b) {
        needs[a * size() + b] = may_need(a, b, scores.line(a - from.begin)[b - to.begin]);
      }
    }
  });
  return needs;
}

}  // namespace warpknn::cpu
