#include "cpu/knn/brute_force.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <vector>

#include "cpu/knn/division.h"
#include "cpu/tuning.h"

namespace warpknn::cpu {
namespace {

/// The nearest neighbours of one query so far, as a heap with the furthest on top.
class NearestHeap {
 public:
  NearestHeap(std::size_t count, const Scaling& scaling)
      : heap_(count, Neighbour::none()), scaling_(scaling) {}

  /// False only if a row at this squared distance is too far, which spares its root.
  bool may_take(double squared) const { return squared <= limit_; }

  void offer(Neighbour neighbour) {
    if (!(neighbour < heap_.front())) return;
    std::pop_heap(heap_.begin(), heap_.end());
    heap_.back() = neighbour;
    std::push_heap(heap_.begin(), heap_.end());
    if (!heap_.front().exists()) return;
    // The next distance up covers ties, even among distances too small to have full precision.
    const double reach = scaling_.mapped_distance(std::nextafter(heap_.front().distance, HUGE_VAL));
    limit_ = reach * reach * ErrorModel::kSlack;
  }

  void merge(const NearestHeap& other) {
    for (const Neighbour neighbour : other.heap_) offer(neighbour);
  }

  /// Ends the search.
  const Neighbour* sorted() {
    std::sort_heap(heap_.begin(), heap_.end());
    return heap_.data();
  }

 private:
  std::vector<Neighbour> heap_;
  Scaling scaling_;
  double limit_ = HUGE_VAL;
};

/// Returns the nearest of the share's targets for each of its queries.
std::vector<NearestHeap> scan_share(ScanState& state, const ScanShare& share, Worker worker) {
  std::vector<NearestHeap> closest(share.queries.size(),
                                   NearestHeap(state.answers.others(), state.data.scaling()));
  DistanceComputer computer(state.data);
  const auto offer = [&](Row query, Rows rows, NearestHeap& own) {
    const double* const squared =
        computer.squared(state.queries.mapped(query, state.mapped[worker]), rows);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (!own.may_take(squared[i]) || (state.is_graph() && rows[i] == query)) continue;
      own.offer(computer.neighbour(rows[i], squared[i]));
    }
  };
  const std::size_t longest =
      std::clamp(kBruteForceValues / state.data.cols(), kDistanceRows, kBlockRows);
  for (const Range range : share.targets) {
    const Pieces blocks(range, longest, kDistanceRows);
    for (std::size_t block = 0; block < blocks.size(); ++block) {
      worker.checkpoint();
      const Rows rows = state.targets.rows(blocks[block]);
      for (std::size_t i = 0; i < closest.size(); ++i) offer(share.queries[i], rows, closest[i]);
    }
  }
  return closest;
}

/// What the shares of one item have found so far.
struct Merged {
  std::mutex mutex;
  std::vector<NearestHeap> closest;
  std::size_t shares = 0;
};

}  // namespace

void answer_by_brute_force(ScanState& state, const ScanPlan& plan) {
  const Division division(state, plan, state.answers.others());
  std::vector<Merged> items(division.items().size());
  for_each_item(state.workers, division, [&](const ScanShare& share, Worker worker) {
    std::vector<NearestHeap> closest = scan_share(state, share, worker);
    Merged& item = items[share.item];
    const std::lock_guard<std::mutex> lock(item.mutex);
    for (std::size_t i = 0; i < item.closest.size(); ++i) closest[i].merge(item.closest[i]);
    if (++item.shares < division.size() / items.size()) {
      item.closest.swap(closest);
      return;
    }
    for (std::size_t i = 0; i < closest.size(); ++i) {
      state.answers.write(state.queries.source_row(share.queries[i]), closest[i].sorted());
    }
  });
}

}  // namespace warpknn::cpu
