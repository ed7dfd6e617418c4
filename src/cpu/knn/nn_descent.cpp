#include "cpu/knn/nn_descent.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "core/base/random.h"
#include "cpu/ivf/probed_pairs.h"
#include "cpu/tuning.h"

namespace warpknn::cpu {
namespace {

constexpr std::size_t kJoinRows = 1 + kJoinForward + kJoinReverse;
static_assert(kJoinRows <= kBlockRows && kJoinRows < MemberSet::kCapacity);

/// One end of a sampled edge.
class Link {
 public:
  Link() = default;
  Link(Row row, bool is_new) : bits_(row << 1 | (is_new ? 0 : 1)) {}

  Row row() const { return bits_ >> 1; }
  bool is_new() const { return (bits_ & 1) == 0; }

 private:
  std::uint32_t bits_;
};

/// The edges that one round joins, frozen so that the lists can change meanwhile.
class Sample {
 public:
  /// Marks the sampled entries as joined.
  explicit Sample(ScanState& state)
      : width_(std::min(state.lists.width(), kJoinForward)),
        forward_(state.data.rows() * width_),
        reverse_(forward_.size()),
        sizes_(state.data.rows()),
        starts_(state.data.rows() + 1) {
    const Pieces rows(state.data.rows(), rows_per_item(state.lists.width() * kMaxLanes));
    for_each_row(state.workers, rows, [&](Row row, Worker) { take(row, state.lists[row]); });
    // Each start begins as its group's end, and falls as the group is filled.
    std::size_t total = 0;
    for (auto& start : starts_) start.store(total += start, std::memory_order_relaxed);
    for_each_row(state.workers, rows, [&](Row row, Worker) {
      for (const Link optimise_graph : forward(row))
        reverse_[--starts_[optimise_graph.row()]] = {row, optimise_graph.is_new()};
    });
  }

  Span<Link> forward(Row row) const { return {&forward_[row * width_], sizes_[row]}; }

  /// The rows whose `forward` has this one, in an order that depends on the threads.
  Span<Link> reverse(Row row) const {
    return {reverse_.data() + starts_[row], starts_[row + 1] - starts_[row]};
  }

 private:
  /// Takes new entries before old ones, and near before far. Counts them at their other ends.
  void take(Row row, Span<Candidate> list) {
    Link* const links = &forward_[row * width_];
    std::size_t size = 0;
    for (const bool is_new : {true, false}) {
      const std::size_t already = size;
      for (const Candidate entry : list) {
        if (size == width_ || !entry.exists()) break;
        links[size] = {entry.position(), is_new};
        size += entry.is_new() == is_new ? 1 : 0;
      }
      for (std::size_t i = already; i < size; ++i) ++starts_[links[i].row()];
    }
    sizes_[row] = static_cast<std::uint8_t>(size);
    for (std::size_t i = 0, marked = 0; i < list.size() && marked < width_; ++i) {
      marked += list[i].is_new() ? 1 : 0;
      list[i] = list[i].joined();
    }
  }

  std::size_t width_;
  Buffer<Link> forward_;
  Buffer<Link> reverse_;
  std::vector<std::uint8_t> sizes_;
  std::vector<std::atomic<std::size_t>> starts_;
};

/// The different rows of one join, the new ones first.
class Members {
 public:
  /// Reorders the row's reverse edges in `sample`.
  Members(const Sample& sample, Row row, std::uint64_t seed) {
    for (const Link optimise_graph : sample.forward(row)) add(optimise_graph);
    for (const Link optimise_graph : choose(sample.reverse(row), mix(seed, row)))
      add(optimise_graph);
    add({row, false});
    std::copy_n(old_, size_ - fresh_, rows_ + fresh_);
  }

  Rows rows() const { return {rows_, size_}; }
  std::size_t fresh() const { return fresh_; }

 private:
  /// Up to `kJoinReverse` edges, new before old and otherwise at random.
  static Span<Link> choose(Span<Link> links, std::uint64_t seed) {
    if (links.size() <= kJoinReverse) return links;
    std::nth_element(links.begin(), &links[kJoinReverse], links.end(), [seed](Link a, Link b) {
      return a.is_new() != b.is_new() ? a.is_new() : mix(seed, a.row()) < mix(seed, b.row());
    });
    return links.slice(0, kJoinReverse);
  }

  /// The first edge to a row decides whether it is new.
  void add(Link optimise_graph) {
    if (std::count(rows_, rows_ + fresh_, optimise_graph.row()) > 0) return;
    if (std::count(old_, old_ + size_ - fresh_, optimise_graph.row()) > 0) return;
    if (optimise_graph.is_new()) {
      rows_[fresh_++] = optimise_graph.row();
    } else {
      old_[size_ - fresh_] = optimise_graph.row();
    }
    ++size_;
  }

  Row rows_[kJoinRows];
  Row old_[kJoinRows];
  std::size_t fresh_ = 0;
  std::size_t size_ = 0;
};

/// One local join: the pairs of members of which at least one is new, and that no probe has scored.
class Join {
 public:
  Join(const Members& members, ProbedPairs& probed, Worker worker) : members_(members.rows()) {
    for (std::size_t i = 0; i < members_.size(); ++i) {
      const std::size_t count = i < members.fresh() ? members_.size() : members.fresh();
      partners_[i] = MemberSet::first(count).without(MemberSet::only(i));
    }
    probed.remove(members_, partners_, worker);
    arrange();
  }

  /// Offers each pair to both its lists. The product scores some other pairs too, but which ones
  /// depends on the order of the members, and so on the threads. They must not be offered.
  void run(ScanState& state, Worker worker) const {
    if (size_ == 0) return;
    const Scores scores =
        state.scorers[worker].within({state.data.table(), {rows_, size_}}, leaders_, worker);
    for (std::size_t i = 0; i < members_.size(); ++i) {
      if (partners_[i].empty()) continue;
      const Span<float> line = scores.line(places_[i]);
      const float limit = state.lists.limit(members_[i]);
      float passing[kJoinRows + kMaxLanes];
      Row rows[kJoinRows];
      std::size_t count = 0;
      partners_[i].for_each([&](std::size_t partner) {
        passing[count] = line[places_[partner]];
        rows[count] = members_[partner];
        count += passing[count] <= limit ? 1 : 0;
      });
      if (count > 0) state.lists.offer(members_[i], {passing, count}, rows);
    }
  }

 private:
  /// Orders the members that have partners, so that every pair includes one of the first
  /// `leaders_`. Only those need to be multiplied with the rest.
  void arrange() {
    MemberSet followers;
    for (std::size_t i = members_.size(); i-- > 0;) {
      if (partners_[i].meets(followers)) {
        place(i);
      } else if (!partners_[i].empty()) {
        followers |= MemberSet::only(i);
      }
    }
    leaders_ = size_;
    followers.for_each([&](std::size_t i) { place(i); });
  }

  void place(std::size_t member) {
    places_[member] = static_cast<std::uint8_t>(size_);
    rows_[size_++] = members_[member];
  }

  Rows members_;
  MemberSet partners_[kJoinRows];
  std::uint8_t places_[kJoinRows];  ///< in `rows_`, of each member with partners
  Row rows_[kJoinRows];
  std::size_t leaders_ = 0;
  std::size_t size_ = 0;
};

std::size_t count_new(const ScanState& state) {
  PerWorker<std::size_t> counts(state.workers);
  const Pieces rows(state.data.rows(), rows_per_item(state.lists.width()));
  for_each_row(state.workers, rows, [&](Row row, Worker worker) {
    const Span<Candidate> list = state.lists[row];
    counts[worker] += std::count_if(list.begin(), list.end(), [](auto c) { return c.is_new(); });
  });
  std::size_t total = 0;
  counts.for_each([&](std::size_t count) { total += count; });
  return total;
}

}  // namespace

void fill_randomly(ScanState& state, std::uint64_t seed) {
  const Table& table = state.data.table();
  const std::size_t width = state.lists.width();
  const Pieces blocks = blocks_of(first_rows(width));
  const Pieces rows(state.data.rows(), rows_per_item(width * table.cols));
  for_each_row(state.workers, rows, [&](Row row, Worker worker) {
    if (state.lists[row][0].exists()) return;
    const Draw draw = {mix(seed, row), width, state.data.rows() - 1};
    for (std::size_t block = 0; block < blocks.size(); ++block) {
      Row drawn[kBlockRows];
      const Span<Row> others(drawn, blocks[block].size());
      for (std::size_t i = 0; i < others.size(); ++i) {
        others[i] = draw[blocks[block].begin + i];
        others[i] += others[i] >= row ? 1 : 0;
      }
      const Scores scores =
          state.scorers[worker].cross({table, {&row, 1}}, {table, others}, worker);
      state.lists.offer(row, scores.line(0), drawn);
    }
  });
}

std::size_t descend(ScanState& state, std::uint64_t seed) {
  const Sample sample(state);
  const Pieces rows(state.data.rows(), rows_per_item(kJoinRows * (state.data.cols() + kJoinRows)));
  ProbedPairs probed(state);
  for_each_row(state.workers, rows, [&](Row row, Worker worker) {
    const Members members(sample, row, seed);
    Join(members, probed, worker).run(state, worker);
  });
  return count_new(state);
}

}  // namespace warpknn::cpu
