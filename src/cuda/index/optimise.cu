#include "cuda/index/optimise.cuh"

#include <algorithm>
#include <utility>

#include "core/base/random.h"
#include "core/index/optimise.h"
#include "cuda/base/groups.cuh"
#include "cuda/block/table.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/transfer.cuh"
#include "cuda/tuning.cuh"
#include "cuda/warp/lanes.cuh"

namespace warpknn::cuda {
namespace {

constexpr unsigned kWarps = 4;

struct PruneJob {
  Lists<Candidate> lists;
  Lists<Row> edges;
  TablePlan table;
  Row first;

  __host__ __device__ std::size_t key_bytes() const { return lists.width * sizeof(std::uint32_t); }
  std::size_t bytes() const {
    return table.bytes() + key_bytes() + table.slots() * sizeof(std::uint16_t);
  }
};

/// Keeps each row's edges with the fewest detours, with a block for each row. The row's neighbours
/// are put in a hash table, so that testing one of their edges for a detour is one look-up.
__global__ __launch_bounds__(kWarps* kWarp) void prune_kernel(PruneJob job) {
  extern __shared__ __align__(16) unsigned char shared[];
  const TableView table = job.table.at(shared);
  // A sort key for each neighbour: its detours in the high 16 bits, and its rank in the low. Empty
  // entries of the list sort last.
  auto* keys = reinterpret_cast<std::uint32_t*>(shared + job.table.bytes());
  auto* rank_in_slot =
      reinterpret_cast<std::uint16_t*>(shared + job.table.bytes() + job.key_bytes());
  const Row row = job.first + blockIdx.x;
  const Candidate* list = job.lists[row];
  const std::uint32_t width = job.lists.width;

  table.clear();
  __syncthreads();
  for (std::uint32_t i = threadIdx.x; i < width; i += blockDim.x) {
    keys[i] = list[i].exists() ? i : 0xFFFF0000U | i;
    if (list[i].exists()) rank_in_slot[table.insert(list[i].position()).slot] = i;
  }
  __syncthreads();
  for (std::uint32_t i = threadIdx.x / kWarp; i < width && list[i].exists(); i += kWarps) {
    const Candidate* theirs = job.lists[list[i].position()];
#pragma unroll 4
    for (std::uint32_t j = lane(); j < width; j += kWarp) {
      const std::uint32_t slot = table.find(theirs[j].position());
      if (slot != TableView::kAbsent && rank_in_slot[slot] > i)
        atomicAdd(&keys[rank_in_slot[slot]], 1U << 16);
    }
  }
  __syncthreads();
  for (std::uint32_t i = threadIdx.x; i < max(width, job.edges.width); i += blockDim.x) {
    std::uint32_t place = i < width ? 0 : i;
    for (std::uint32_t j = 0; i < width && j < width; ++j) place += keys[j] < keys[i] ? 1 : 0;
    if (place < job.edges.width)
      job.edges[row][place] = i < width && list[i].exists() ? list[i].position() : row;
  }
}

void prune(Context& context, PruneJob job, std::size_t rows) {
  const double budget = context.queue().budget(tuning::kPruneLaunchCost);
  context.in_slices(rows, budget / job.lists.width / job.lists.width, [&](Range slice) {
    job.first = slice.begin;
    Kernel("prune", prune_kernel)
        .launch(context.queue(), {slice.size(), kWarps * kWarp, job.bytes()}, job);
  });
}

/// The rows that have an edge to each row, by the rank of that edge: one stable sort by target.
Groups reverse_edges(Context& context, Lists<Row> edges, std::size_t rows) {
  const Buffer<Row> sources(context, rows * edges.width);
  const Buffer<ListId> targets(context, sources.size());
  for_each(context.queue(), "list_edges", rows,
           [edges, rows, sources = sources.data(),
            targets = targets.data()] __device__(std::size_t row) {
             for (std::uint32_t rank = 0; rank < edges.width; ++rank) {
               sources[rank * rows + row] = row;
               targets[rank * rows + row] = edges[row][rank] == row ? rows : edges[row][rank];
             }
           });
  return group_by_label(context, sources, targets.data(), rows + 1);
}

struct MergeJob {
  Lists<Row> edges;
  Row rows;
  GroupsView reverse;
};

/// The final edges of one row, as its warp collects them in shared memory.
struct WarpEdges {
  Row row;
  Row* merged;
  std::uint32_t degree;
  std::uint32_t count = 0;

  /// Appends those of `candidates`, all different, that are not there yet, while there is room.
  __device__ void take(const Row* candidates, std::uint32_t offered) {
    const std::uint32_t earlier = count;
    for (std::uint32_t first = 0; first < offered && count < degree; first += kWarp) {
      const Row target = first + lane() < offered ? candidates[first + lane()] : row;
      bool fresh = target != row;
      for (std::uint32_t i = 0; i < earlier; ++i) fresh &= merged[i] != target;
      const Tally tally = warp_tally(fresh);
      if (fresh && count + tally.before < degree) merged[count + tally.before] = target;
      count = min(count + tally.total, degree);
    }
    __syncwarp();
  }
};

/// Gives each row the first half of its edges, then its reverse edges, then its other edges, as far
/// as there is room. A warp works on each row.
__global__ __launch_bounds__(kWarps* kWarp) void merge_kernel(MergeJob job) {
  extern __shared__ Row merged[];
  const Row row = blockIdx.x * kWarps + threadIdx.x / kWarp;
  if (row >= job.rows) return;
  const std::uint32_t degree = job.edges.width;
  const std::uint32_t half = degree - degree / 2;
  Row* edges = job.edges[row];
  WarpEdges result{row, merged + threadIdx.x / kWarp * degree, degree};
  result.take(edges, half);
  const Row* starts = job.reverse.starts;
  result.take(job.reverse.rows + starts[row], starts[row + 1] - starts[row]);
  result.take(edges + half, degree - half);
  for (std::uint32_t i = lane(); i < degree; i += kWarp)
    edges[i] = i < result.count ? result.merged[i] : row;
}

void add_reverse_edges(Context& context, Lists<Row> edges, Row rows) {
  const Groups reverse = reverse_edges(context, edges, rows);
  Kernel("merge_edges", merge_kernel)
      .launch(context.queue(),
              {ceil_div(rows, kWarps), kWarps * kWarp, kWarps * edges.width * sizeof(Row)},
              {edges, rows, reverse.view()});
}

// The last step of optimisation is the repair. It grows a spanning forest of the rows that can be
// reached, by four kinds of step, none of which depends on the order in which threads run:
// - Rooting makes some unreached rows into entries.
// - Spreading follows edges from the rows that the last step reached.
// - Adoption takes a spare edge of a reached row, the *adopter*, and points it at an unreached row
//   that lists the adopter.
// - Chaining comes last. It links each row that is left from a row shortly before it in number.
//
// A *spare* edge is one in the second half of a row's edges that the forest does not use.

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

/// Changes some of `edges` in place, so that every row can be reached from one of the graph's
/// *entries*, the rows where a search starts. Returns those, ascending.
std::vector<Row> repair(Context& context, Lists<Row> edges, std::size_t rows) {
  Forest forest(context, edges, rows);
  std::vector<Row> entries;
  while (forest.unreached() > 0 && entries.size() < kMaxRoots) {
    // Roots are drawn in growing batches. That keeps the steps few, and seldom puts two roots in
    // one connected component.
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

}  // namespace

void renumber(const Queue& queue, const Buffer<Row>& numbers, Lists<Row> edges,
              const Buffer<Row>& entries, Row* out) {
  for_each(queue, "renumber_entries", entries.size(),
           [numbers = numbers.data(), entries = entries.data()] __device__(std::size_t i) {
             entries[i] = numbers[entries[i]];
           });
  for_each<kWarp>(queue, "renumber", numbers.size(),
                  [edges, numbers = numbers.data(), out] __device__(std::size_t row) {
                    for (std::uint32_t i = lane(); i < edges.width; i += kWarp) {
                      out[std::size_t{numbers[row]} * edges.width + i] = numbers[edges[row][i]];
                    }
                  });
}

std::vector<Row> optimise_graph(Context& context, Workers& workers, const Dataset& data,
                                Lists<Candidate> lists, ListView<Row> out) {
  const std::size_t rows = data.shape.rows;
  const Buffer<Row> slots(context, rows * out.width);
  const Lists<Row> edges{slots.data(), out.width};
  prune(context, {lists, edges, TablePlan(4 * lists.width), 0}, rows);
  add_reverse_edges(context, edges, rows);
  const Buffer<Row> entries(context, repair(context, edges, rows));

  const Buffer<Row> renumbered(context, slots.size());
  renumber(context.queue(), data.source_rows, edges, entries, renumbered.data());
  fetch<Row>(context, workers, {{renumbered.data(), renumbered.size()}}, [out](Slice<Row> some) {
    std::copy_n(some.items, some.count, out.entries + some.first);
  });
  return entries.to_host();
}

}  // namespace warpknn::cuda
