#include "cuda/index/optimise.cuh"

#include "cuda/block/table.cuh"
#include "cuda/index/repair.cuh"
#include "cuda/ivf/group.cuh"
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
