#include "core/index/live_index.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "core/base/loops.h"

namespace warpknn {
namespace {

/// The most removed rows whose edges are read to fill the slots of one row.
constexpr std::size_t kMostBypassed = 256;
constexpr std::size_t kRelinkedRows = 128;
constexpr Row kRemoved = ~Row{0};

/// One thread's scratch for replacing the edges that lead to removed rows.
class Relinker {
 public:
  /// `renumbered` has each row's number among the live rows, or kRemoved.
  Relinker(ListView<const Row> edges, const std::vector<Row>& renumbered)
      : edges_(edges), renumbered_(renumbered) {}

  /// Writes the edges of the live `row`, renumbered. Those that need no change keep their slots.
  void relink(Row row, Row* out) {
    const Row* own = edges_[row];
    vacant_.clear();
    for (std::uint32_t slot = 0; slot < edges_.width; ++slot) {
      out[slot] = renumbered_[own[slot]];
      if (out[slot] == kRemoved) vacant_.push_back(slot);
    }
    if (vacant_.empty()) return;

    is_visited_.resize(renumbered_.size());
    visited_.clear();
    queue_.clear();
    visit(row);
    for (std::uint32_t slot = 0; slot < edges_.width; ++slot) visit(own[slot]);
    take_best_edges(own, out);
    search_further(out);
    for (const std::uint32_t slot : vacant_) out[slot] = renumbered_[row];
    for (const Row other : visited_) is_visited_[other] = false;
  }

 private:
  bool is_new_and_live(Row row) const { return !is_visited_[row] && renumbered_[row] != kRemoved; }

  /// Marks a row as visited, and queues it if it has been removed.
  void visit(Row row) {
    if (is_visited_[row]) return;
    is_visited_[row] = true;
    visited_.push_back(row);
    if (renumbered_[row] == kRemoved) queue_.push_back(row);
  }

  /// A slot is vacant if its edge led to a removed row. This gives it that row's first edge to a
  /// live row that is not listed yet, so the new edge points in about the same direction.
  void take_best_edges(const Row* own, Row* out) {
    const auto fill = [&](std::uint32_t slot) {
      const Row* theirs = edges_[own[slot]];
      const Row* const end = theirs + edges_.width;
      const Row* best = std::find_if(theirs, end, [&](Row row) { return is_new_and_live(row); });
      if (best == end) return false;
      visit(*best);
      out[slot] = renumbered_[*best];
      return true;
    };
    std::size_t left = 0;
    for (const std::uint32_t slot : vacant_) {
      if (!fill(slot)) vacant_[left++] = slot;
    }
    vacant_.resize(left);
  }

  /// Fills the other slots with the first live rows of a breadth-first search through removed ones.
  void search_further(Row* out) {
    std::reverse(vacant_.begin(), vacant_.end());
    for (std::size_t next = 0; next < std::min(queue_.size(), kMostBypassed); ++next) {
      const Row* theirs = edges_[queue_[next]];
      for (std::uint32_t slot = 0; slot < edges_.width; ++slot) {
        if (vacant_.empty()) return;
        if (is_new_and_live(theirs[slot])) {
          out[vacant_.back()] = renumbered_[theirs[slot]];
          vacant_.pop_back();
        }
        visit(theirs[slot]);
      }
    }
  }

  ListView<const Row> edges_;
  const std::vector<Row>& renumbered_;
  std::vector<bool> is_visited_;
  std::vector<Row> visited_;
  std::vector<Row> queue_;
  std::vector<std::uint32_t> vacant_;
};

}  // namespace

std::vector<std::uint8_t> LiveIndex::mask_of(const std::vector<Row>& rows,
                                             std::size_t count) const {
  if (count == 0) return {};
  const Row first = original(0);
  std::vector<std::uint8_t> mask(original(count - 1) - first + 1);
  for (const Row row : rows) {
    if (row >= first && row - first < mask.size()) mask[row - first] = 1;
  }
  for (std::size_t i = 0; i < numbers.size(); ++i) mask[i] = mask[numbers[i] - first];
  mask.resize(count);
  return mask;
}

void LiveIndex::restore_answers(int* idx, std::size_t count, Workers& workers) const {
  if (numbers.empty()) return;
  for_each_chunk({count, 1 << 16}, workers, [&](std::size_t first, std::size_t end, unsigned) {
    for (std::size_t i = first; i < end; ++i) idx[i] = static_cast<int>(numbers[idx[i] - 1] + 1);
  });
}

LiveIndex live_index(const Index& whole, Workers& workers) {
  LiveIndex live{whole, {}, {}};
  if (whole.removed.empty()) return live;
  workers.progress().enter("linking");
  live.numbers = whole.live_numbers();
  const std::size_t rows = live.numbers.size();
  std::vector<Row> renumbered(whole.rows.shape().rows, kRemoved);
  for (Row row = 0; row < rows; ++row) renumbered[live.numbers[row]] = row;

  const std::uint32_t degree = whole.graph.edges.width;
  const Graph graph{{live.edges.reserve(rows * degree), degree}, rows};
  std::vector<Relinker> relinkers(workers.size(), {whole.graph.edges, renumbered});
  for_each_chunk({rows, kRelinkedRows}, workers, [&](Row first, Row end, unsigned worker) {
    for (Row row = first; row < end; ++row)
      relinkers[worker].relink(live.numbers[row], graph.edges[row]);
  });

  live.index.rows = whole.rows.subset(live.numbers);
  live.index.removed = {};
  live.index.graph = {{graph.edges.entries, degree}, {}};
  if (rows > 0) live.index.graph.entries = repair(graph, workers.progress());
  return live;
}

LiveIndex live_subset(const Index& whole, std::vector<Row> rows) {
  LiveIndex live;
  live.index.metric = whole.metric;
  live.index.rows = whole.rows.subset(rows);
  live.numbers = std::move(rows);
  return live;
}

SearchGraph restore_numbers(const SearchGraph& live, const Index& whole, ListView<Row> out,
                            Workers& workers) {
  const std::vector<Row> numbers = whole.live_numbers();
  const auto original = [&](Row row) { return numbers[row]; };
  for_each_index(numbers.size(), workers, [&](std::size_t row) {
    std::transform(live.edges[row], live.edges[row + 1], out[numbers[row]], original);
  });
  for_each_index(whole.removed.size(), workers, [&](std::size_t i) {
    std::fill_n(out[whole.removed[i]], out.width, whole.removed[i]);
  });
  SearchGraph graph{{out.entries, out.width}, live.entries};
  std::transform(graph.entries.begin(), graph.entries.end(), graph.entries.begin(), original);
  return graph;
}

}  // namespace warpknn
