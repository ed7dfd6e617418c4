#include "cpu/ivf/probe.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "cpu/ivf/probe_order.h"
#include "cpu/tuning.h"

namespace warpknn::cpu {
namespace {

/// Offers line i to the list of `owners[i]`, as the scores of `offered`.
void offer_lines(Lists& lists, Rows owners, const Scores& scores, const Row* offered) {
  for (std::size_t i = 0; i < owners.size(); ++i) {
    if (i + kListsAhead < owners.size()) lists.prefetch(owners[i + kListsAhead]);
    lists.offer(owners[i], scores.line(i), offered);
  }
}

void join_within(ScanState& state, Rows rows, Worker worker) {
  const Scores scores =
      state.scorers[worker].within({state.list_form.targets(), rows}, rows.size(), worker);
  offer_lines(state.lists, rows, scores, rows.data());
}

/// Joins blocks of a graph's rows that have none in common. Each thread needs its own.
///
/// A line of scores is offered to its own row's list, and a column to that of the other block's
/// row. Few scores pass either list's limit, so one pass over each line picks them out for both,
/// and the scores are never transposed.
class Joiner {
 public:
  void join(ScanState& state, Rows left, Range targets, Worker worker) {
    const Pieces blocks = blocks_of(targets);
    for (std::size_t block = 0; block < blocks.size(); ++block) {
      const Rows right = state.targets.rows(blocks[block]);
      const Scores scores = state.scorers[worker].cross({state.list_form.queries(), left},
                                                        {state.list_form.targets(), right}, worker);
      offer_lines(state, scores, left, right);
      offer_columns(state.lists, scores, left, right);
    }
  }

 private:
  using LineNumber = std::uint16_t;
  /// An odd number of cache lines, so that the columns' first entries spread over the whole cache.
  static constexpr std::size_t kStride = kBlockRows + kCacheLine / sizeof(LineNumber);

  void offer_lines(ScanState& state, const Scores& scores, Rows left, Rows right) {
    float limits[kBlockRows + kMaxLanes] = {};
    for (std::size_t col = 0; col < right.size(); ++col)
      limits[col] = state.lists.limit(right[col]);
    LineNumber* const passing = passing_.reserve(kBlockRows * kStride);
    std::fill_n(counts_, right.size(), 0);
    for (std::size_t i = 0; i < left.size(); ++i) {
      if (i + kListsAhead < left.size()) state.lists.prefetch(left[i + kListsAhead]);
      std::uint32_t columns[kBlockRows + kMaxLanes];
      const Line line = {scores.line(i), right.data(), state.lists.limit(left[i])};
      const std::size_t count = state.kernels.select_within(line, limits, columns);
      float taken[kBlockRows + kMaxLanes];
      Row rows[kBlockRows];
      std::size_t size = 0;
      for (const std::uint32_t col : Span<std::uint32_t>(columns, count)) {
        const float score = line.scores[col];
        passing[col * kStride + counts_[col]] = static_cast<LineNumber>(i);
        counts_[col] += score <= limits[col] ? 1 : 0;
        taken[size] = score;
        rows[size] = right[col];
        size += score <= line.limit ? 1 : 0;
      }
      if (size > 0) state.lists.offer(left[i], {taken, size}, rows);
    }
  }

  void offer_columns(Lists& lists, const Scores& scores, Rows left, Rows right) const {
    Row offered[kBlockRows];
    std::size_t size = 0;
    for (Row col = 0; col < right.size(); ++col) {
      offered[size] = col;
      size += counts_[col] > 0 ? 1 : 0;
    }
    for (std::size_t next = 0; next < size; ++next) {
      if (next + kListsAhead < size) lists.prefetch(right[offered[next + kListsAhead]]);
      const Row col = offered[next];
      float column[kBlockRows + kMaxLanes];
      Row rows[kBlockRows];
      for (std::size_t i = 0; i < counts_[col]; ++i) {
        const LineNumber line = passing_[col * kStride + i];
        column[i] = scores.line(line)[col];
        rows[i] = left[line];
      }
      lists.offer(right[col], {column, counts_[col]}, rows);
    }
  }

  /// For each column, the lines whose scores passed its limit, and their number.
  Buffer<LineNumber> passing_;
  LineNumber counts_[kBlockRows] = {};
};

}  // namespace

void probe_chunk(ScanState& state, Chunk chunk, Worker worker) {
  const Pieces blocks = blocks_of(state.targets.range(chunk.ivf_list));
  for (std::size_t block = 0; block < blocks.size(); ++block) {
    const Rows rows = state.targets.rows(blocks[block]);
    const Scores scores = state.scorers[worker].cross({state.list_form.queries(), chunk.members},
                                                      {state.list_form.targets(), rows}, worker);
    for (std::size_t i = 0; state.is_graph() && i < chunk.members.size(); ++i) {
      const Row self = chunk.members[i] - blocks[block].begin;
      if (self < rows.size()) scores.line(i)[self] = HUGE_VALF;
    }
    offer_lines(state.lists, chunk.members, scores, rows.data());
  }
}

void probe(ScanState& state, std::size_t rank) {
  const Groups probing_queries = next_probing_queries(state, rank);
  PerWorker<Joiner> joiners(state.workers);
  for_each_item(
      state.workers, probing_queries.chunks(state.workers), [&](Chunk chunk, Worker worker) {
        if (!state.is_graph()) return probe_chunk(state, chunk, worker);
        if (rank > 0)
          return joiners[worker].join(state, chunk.members, state.targets.range(chunk.ivf_list),
                                      worker);
        // Within a row's own IVF list, each pair is scored once: a chunk joins itself and
        // the rows before it, and later chunks join it in their turn.
        join_within(state, chunk.members, worker);
        joiners[worker].join(state, chunk.members,
                             {state.targets.starts[chunk.ivf_list], chunk.members[0]}, worker);
      });
}

}  // namespace warpknn::cpu
