// The repair grows a spanning forest of the rows that can be reached, by four kinds of step:
// - Rooting makes some unreached rows into entries.
// - Spreading follows edges from the rows that the last step reached.
// - Adoption points a spare edge of a reached row, the *adopter*, at an unreached row that lists
// it.
// - Chaining comes last. It links each row that is left from a row shortly before it in number.
//
// A *spare* edge is one in the second half of a row's edges that the forest does not use.
#include "cuda/index/repair.cuh"

#include <algorithm>
#include <utility>

#include "core/base/random.h"
#include "core/index/optimise.h"
#include "cuda/runtime/buffer.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/warp/lanes.cuh"

namespace warpknn::cuda {
namespace {

using Mark = unsigned long long;

constexpr Mark kUnreached = ~Mark{0};
constexpr Row kNobody = ~Row{0};
/// An adopter adopts one row in a round. A row that loses tries another adopter in the next round.
constexpr unsigned kAdoptionRounds = 4;
/// How many rows back chaining looks for a spare edge.
constexpr std::size_t kChainReach = 64;
/// Leaves entries for the first rows, which have few rows before them and may fail to be chained.
constexpr std::size_t kMaxRoots = kMaxEntries - kChainReach;

/// A spanning forest of the rows that can be reached. Its edges are never redirected.
struct ForestView {
  Lists<Row> edges;
  /// For each row, the step that reached it in the high 32 bits and its parent in the low. The
  /// lowest mark wins, so the order of the threads does not matter.
  Mark* marks;
  std::uint32_t step;
  /// The rows that this step reaches.
  Row* reached;
  std::uint32_t* reached_count;

  __device__ bool reaches(Row row) const { return marks[row] != kUnreached; }

  __device__ void reach(Row row, Row parent) const {
    const Mark mark = Mark{step} << 32 | parent;
    if (mark < marks[row] && atomicMin(&marks[row], mark) == kUnreached)
      reached[atomicAdd(reached_count, 1)] = row;
  }

  /// The last spare edge of `adopter`, or null. An adopter keeps the first half of its edges.
  __device__ Row* spare_edge(Row adopter) const {
    for (std::uint32_t i = edges.width; i-- > edges.width / 2;) {
      const Row target = edges[adopter][i];
      if (target == adopter || static_cast<Row>(marks[target]) != adopter)
        return &edges[adopter][i];
    }
    return nullptr;
  }
};

// Each of these takes one step, and leaves the rows that it reached in the view.

void step_from(const Queue& queue, ForestView forest, const Row* frontier, std::size_t count) {
  for_each<kWarp>(queue, "spread", count, [=] __device__(std::size_t i) {
    for (std::uint32_t j = lane(); j < forest.edges.width; j += kWarp)
      forest.reach(forest.edges[frontier[i]][j], frontier[i]);
  });
}

void step_by_adoption(Context& context, ForestView forest, std::size_t rows, unsigned round) {
  Buffer<Row> claims(context, rows);
  claims.fill_bytes(0xFF);
  for_each(context.queue(), "claim_adopters", rows,
           [forest, round, claims = claims.data()] __device__(std::size_t row) {
             for (std::uint32_t i = 0; i < forest.edges.width && !forest.reaches(row); ++i) {
               const Row adopter = forest.edges[row][(i + round) % forest.edges.width];
               if (!forest.reaches(adopter) || forest.spare_edge(adopter) == nullptr) continue;
               atomicMin(&claims[adopter], row);
               return;
             }
           });
  // A reached adopter lists only reached rows, so no mark that it reads here is being written.
  for_each(context.queue(), "adopt", rows,
           [forest, claims = claims.data()] __device__(std::size_t adopter) {
             if (claims[adopter] == kNobody) return;
             *forest.spare_edge(adopter) = claims[adopter];
             forest.reach(claims[adopter], adopter);
           });
}

/// Makes entries of up to `count` rows, drawn from those not reached.
void step_by_rooting(Context& context, ForestView forest, std::size_t rows, std::size_t count) {
  Buffer<Mark> draws(context, count);
  draws.fill_bytes(0xFF);
  for_each(context.queue(), "draw_roots", rows,
           [forest, count, draws = draws.data()] __device__(std::size_t row) {
             if (forest.reaches(row)) return;
             // The first step draws row 0, which could not be chained since no row lies before it.
             const Mark bits = forest.step == 0 ? 0 : mix(forest.step, row);
             Mark* draw = &draws[static_cast<Row>(bits) % count];
             if ((bits >> 32 << 32 | row) < *draw) atomicMin(draw, bits >> 32 << 32 | row);
           });
  for_each(context.queue(), "root", count,
           [forest, draws = draws.data()] __device__(std::size_t i) {
             if (draws[i] != kUnreached)
               forest.reach(static_cast<Row>(draws[i]), static_cast<Row>(draws[i]));
           });
}

/// Links each unreached row from the nearest earlier row with a spare edge, and lists the rows for
/// which there is none. An unreached row always has a spare edge, so no two rows choose one
/// adopter.
void step_by_chaining(const Queue& queue, ForestView forest, std::size_t rows) {
  for_each(queue, "chain", rows, [forest] __device__(std::size_t row) {
    if (forest.reaches(row)) return;
    Row* edge = nullptr;
    for (std::size_t adopter = row; edge == nullptr && adopter > 0 && row - adopter < kChainReach;)
      edge = forest.spare_edge(--adopter);
    if (edge != nullptr) {
      *edge = row;
    } else {
      forest.reached[atomicAdd(forest.reached_count, 1)] = row;
    }
  });
}

class Forest {
 public:
  Forest(Context& context, Lists<Row> edges, std::size_t rows)
      : context_(context),
        edges_(edges),
        marks_(context, rows),
        reached_(context, rows),
        frontier_(context, rows),
        count_(context, 1) {
    marks_.fill_bytes(0xFF);
  }

  std::size_t unreached() const { return marks_.size() - total_; }

  /// Runs one step, and returns how many rows it listed.
  template <typename Step>
  std::size_t take(Step step) {
    count_.fill_bytes(0);
    step(ForestView{edges_, marks_.data(), steps_++, reached_.data(), count_.data()});
    latest_ = count_.to_host()[0];
    total_ += latest_;
    context_.checkpoint(static_cast<double>(total_) / static_cast<double>(marks_.size()));
    return latest_;
  }

  void append_latest(std::vector<Row>& rows) const {
    const std::vector<Row> latest = reached_.to_host(latest_);
    rows.insert(rows.end(), latest.begin(), latest.end());
  }

  /// Follows edges from the latest rows until no more can be reached.
  void spread() {
    while (latest_ > 0) {
      std::swap(frontier_, reached_);
      take([&](ForestView view) { step_from(context_.queue(), view, frontier_.data(), latest_); });
    }
  }

 private:
  Context& context_;
  Lists<Row> edges_;
  Buffer<Mark> marks_;
  Buffer<Row> reached_;
  Buffer<Row> frontier_;
  Buffer<std::uint32_t> count_;
  std::uint32_t steps_ = 0;
  std::size_t latest_ = 0;
  std::size_t total_ = 0;
};

}  // namespace

std::vector<Row> repair(Context& context, Lists<Row> edges, std::size_t rows) {
  Forest forest(context, edges, rows);
  std::vector<Row> entries;
  while (forest.unreached() > 0 && entries.size() < kMaxRoots) {
    // Growing batches bound the steps, and waste few entries on islands that already have one.
    const std::size_t batch = std::min(entries.size() / 4 + 1, kMaxRoots - entries.size());
    forest.take([&](ForestView view) { step_by_rooting(context, view, rows, batch); });
    forest.append_latest(entries);
    forest.spread();
    for (unsigned round = 0; round < kAdoptionRounds && forest.unreached() > 0; ++round) {
      if (forest.take([&](ForestView view) { step_by_adoption(context, view, rows, round); }) == 0)
        break;
      forest.spread();
    }
  }
  forest.take([&](ForestView view) { step_by_chaining(context.queue(), view, rows); });
  forest.append_latest(entries);
  std::sort(entries.begin(), entries.end());
  return entries;
}

}  // namespace warpknn::cuda
