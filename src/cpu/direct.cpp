#include "cpu/direct.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "cpu/scan.h"
#include "cpu/tuning.h"

namespace warpknn::cpu {
namespace {

/// The nearest neighbours of one query so far, as a heap with the furthest on top.
class Nearest {
 public:
  Nearest(std::size_t count, const Frame& frame) : heap_(count, Neighbour::none()), frame_(frame) {}

  /// False only if a row at this sum of squared differences is too far, which spares its root.
  bool may_take(double squared) const { return squared <= limit_; }

  void offer(Neighbour neighbour) {
    if (!(neighbour < heap_.front())) return;
    std::pop_heap(heap_.begin(), heap_.end());
    heap_.back() = neighbour;
    std::push_heap(heap_.begin(), heap_.end());
    if (!heap_.front().exists()) return;
    // The next distance up covers ties, even among distances too small to have full precision.
    const double reach = frame_.mapped_distance(std::nextafter(heap_.front().distance, HUGE_VAL));
    limit_ = reach * reach * ErrorModel::kSlack;
  }

  /// Ends the search.
  const Neighbour* sorted() {
    std::sort_heap(heap_.begin(), heap_.end());
    return heap_.data();
  }

 private:
  std::vector<Neighbour> heap_;
  Frame frame_;
  double limit_ = HUGE_VAL;
};

/// Offers `targets` to the Nearest of each query.
void offer_block(Ruler& ruler, Rows queries, const Sequence& targets, Span<Nearest> nearest) {
  const Rows rows = targets;
  for (std::size_t i = 0; i < queries.size(); ++i) {
    ruler.start_from(queries[i]);
    const double* const squared = ruler.squared(rows);
    for (std::size_t j = 0; j < rows.size(); ++j) {
      if (nearest[i].may_take(squared[j]) && rows[j] != queries[i]) {
        nearest[i].offer(ruler.neighbour(rows[j], squared[j]));
      }
    }
  }
}

}  // namespace

void answer_directly(GraphState& state, const ScanPlan& plan) {
  const std::size_t others = state.answers.others();
  const std::size_t block =
      std::clamp(kDirectValues / state.data.cols(), kDistanceRows, kBlockRows);
  const std::vector<ScanItem> items = divide(plan, others, state.workers);
  for_each_item(state.workers, items, [&](const ScanItem& item, Worker worker) {
    const Rows queries = item.queries;
    Ruler ruler(state.data);
    std::vector<Nearest> nearest(queries.size(), Nearest(others, state.data.frame()));
    for (const Range range : item.targets) {
      const Pieces blocks(range, block);
      for (std::size_t i = 0; i < blocks.size(); ++i) {
        worker.checkpoint();
        offer_block(ruler, queries, Sequence(blocks[i]), nearest);
      }
    }
    for (std::size_t i = 0; i < queries.size(); ++i) {
      state.answers.write(queries[i], nearest[i].sorted());
    }
  });
}

}  // namespace warpknn::cpu
