#include "cuda/scan.cuh"

#include <algorithm>

#include "cuda/block/pipeline.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/warp/survivors.cuh"

namespace warpknn::cuda {
namespace {

using tuning::kScanTile;

/// A thread for each query.
constexpr unsigned kThreads = kScanTile;
/// Eight threads copy each row of a panel, so the block takes this many rows at a time.
constexpr unsigned kRowsPerPass = kThreads / kPanelPieces;
constexpr unsigned kPasses = kScanTile / kRowsPerPass;

constexpr std::size_t kBlockScratchBytes =
    sizeof(WarpSurvivors::Staged) * WarpSurvivors::kScratch * (kThreads / kWarp);

struct Stage {
  unsigned char queries[kScanTile * kPanelRowBytes];
  unsigned char targets[kScanTile * kPanelRowBytes];
  float bias[kScanTile];
};

struct ScanJob {
  Scan scan;
  const BlockTask* tasks;
  const Range* targets;
  std::uint32_t task_count;
  std::uint32_t stages;
  std::uint32_t* next_task;
  WarpSurvivors::Staged* scratch;
};

/// Walks a task's steps: each panel of each tile of each range.
struct Cursor {
  const Range* next;
  Range rows{};  ///< from the tile's first row to the range's end
  std::uint32_t col = 0;

  /// Call before each step.
  __device__ void arrive() {
    if (rows.begin >= rows.end) rows = *next++;
  }

  /// Call after each step. Returns true if it ended a tile.
  __device__ bool leave(std::uint32_t stride) {
    col += kPanelCols;
    if (col < stride) return false;
    col = 0;
    rows.begin += kScanTile;
    return true;
  }
};

/// Copies a task's panels into stages. Rows past the end repeat the last, and never survive.
class PanelLoader {
 public:
  __device__ PanelLoader(const ScanJob& job, const BlockTask& task)
      : cursor_{job.targets + task.targets.begin},
        // If a stage always holds the same columns, its queries need loading only once.
        query_loads_(job.stages * kPanelCols % job.scan.targets.stride == 0 ? job.stages : ~0U) {
#pragma unroll
    for (unsigned pass = 0; pass < kPasses; ++pass) {
      queries_[pass] =
          job.scan.query_rows[min(task.queries.begin + row(pass), task.queries.end - 1)];
    }
  }

  __device__ __forceinline__ void load(const Scan& scan, Stage& stage) {
    cursor_.arrive();
    const Range rows = cursor_.rows;
    const std::uint32_t col = cursor_.col + piece() * kPieceCols;
    if (query_loads_ > 0) {
      --query_loads_;
#pragma unroll
      for (unsigned pass = 0; pass < kPasses; ++pass) {
        copy_async<16>(stage.queries + offset(pass), scan.queries.row(queries_[pass]) + col);
      }
    }
#pragma unroll
    for (unsigned pass = 0; pass < kPasses; ++pass) {
      const Row target = min(rows.begin + row(pass), rows.end - 1);
      copy_async<16>(stage.targets + offset(pass), scan.targets.row(target) + col);
    }
    if (cursor_.col == 0) {
      const Row target = rows.begin + threadIdx.x;
      copy_async<4>(stage.bias + threadIdx.x,
                    scan.targets.bias + (target < rows.end ? target : scan.targets.rows));
    }
    cursor_.leave(scan.targets.stride);
  }

 private:
  __device__ static unsigned piece() { return threadIdx.x % kPanelPieces; }
  __device__ static unsigned row(unsigned pass) {
    return threadIdx.x / kPanelPieces + pass * kRowsPerPass;
  }
  __device__ static unsigned offset(unsigned pass) {
    return panel_offset(row(0), piece()) + pass * kRowsPerPass * kPanelRowBytes;
  }

  Cursor cursor_;
  std::uint32_t query_loads_;
  Row queries_[kPasses];
};

__device__ LaneQuery read_query(const Scan& scan, const BlockTask& task) {
  const std::uint32_t slot = task.queries.begin + threadIdx.x;
  LaneQuery query;
  if (slot >= task.queries.end) return query;
  const Row row = scan.query_rows[slot];
  const std::size_t list = scan.lists_by_row ? row : task.first_list + slot;
  query.list = scan.lists[list];
  query.last = scan.lists.last(list);
  query.squared = -2 * scan.queries.bias[row];
  if (scan.ceilings != nullptr) query.ceiling = scan.ceilings[slot];
  if (scan.queries.values == scan.targets.values) query.self = row;
  return query;
}

__device__ __forceinline__ void run_task(const ScanJob& job, const BlockTask& task, Stage* stages) {
  const Scan& scan = job.scan;
  const unsigned warp = threadIdx.x / kWarp;
  PanelLoader loader(job, task);
  WarpSurvivors survivors(
      read_query(scan, task), scan.lists.width,
      job.scratch + (blockIdx.x * (kThreads / kWarp) + warp) * WarpSurvivors::kScratch);
  Cursor cursor{job.targets + task.targets.begin};
  ScanProduct tile;
  block_pipeline(
      {task.tiles * (scan.targets.stride / kPanelCols), job.stages},
      [&](unsigned stage) { loader.load(scan, stages[stage]); },
      [&](unsigned stage) {
        cursor.arrive();
        const Row first = cursor.rows.begin;
        if (cursor.col == 0) tile.start(stages[stage].bias);
        tile.add(stages[stage].queries + warp * kWarp * kPanelRowBytes, stages[stage].targets);
        if (cursor.leave(scan.targets.stride)) survivors.filter(tile, first);
      });
  survivors.finish();
}

/// Blocks stay resident and claim tasks in order, so that scratch memory does not grow with them.
__global__ __launch_bounds__(kThreads,
                             tuning::kScanBlocksPerProcessor) void scan_kernel(ScanJob job) {
  extern __shared__ __align__(128) unsigned char shared[];
  __shared__ std::uint32_t claimed;
  while (true) {
    __syncthreads();
    if (threadIdx.x == 0) claimed = atomicAdd(job.next_task, 1);
    __syncthreads();
    if (claimed >= job.task_count) return;
    const BlockTask task = job.tasks[claimed];
    run_task(job, task, reinterpret_cast<Stage*>(shared));
  }
}

}  // namespace

std::size_t scan_scratch_bytes(const Context& context) {
  const std::size_t blocks =
      std::size_t{context.queue().processors} * tuning::kScanBlocksPerProcessor;
  return std::max(context.scratch_share(blocks * kBlockScratchBytes), kBlockScratchBytes);
}

void scan(Context& context, const Scan& scan, const TaskList& work) {
  const Queue& queue = context.queue();
  const Kernel kernel("scan", scan_kernel);
  const std::size_t stages =
      std::clamp<std::size_t>(kernel.shared_room(queue) / sizeof(Stage), 1, tuning::kScanStages);
  const std::size_t blocks =
      std::min(work.tasks.size(), scan_scratch_bytes(context) / kBlockScratchBytes);

  const Buffer<BlockTask> tasks(context, work.tasks);
  const Buffer<Range> targets(context, work.targets);
  Buffer<std::uint32_t> next_task(context, 1);
  const Buffer<WarpSurvivors::Staged> scratch(
      context, blocks * (kThreads / kWarp) * WarpSurvivors::kScratch);
  const double tile_cost =
      kScanTile * kScanTile * (scan.targets.stride + tuning::traits().pair_overhead);
  for (Range slice; slice.end < tasks.size();) {
    slice.begin = slice.end;
    if (slice.begin > 0)
      context.pause(static_cast<double>(slice.begin) / static_cast<double>(tasks.size()));
    // Twice the budget, so that a batch that was cut to it is not cut again.
    for (double cost = 0; slice.end < tasks.size() && cost < 2 * tuning::kScanLaunchCost;) {
      cost += work.tasks[slice.end++].tiles * tile_cost;
    }
    next_task.fill_bytes(0);
    kernel.launch(queue, {blocks, kThreads, stages * sizeof(Stage)},
                  {scan, tasks.data() + slice.begin, targets.data(), slice.size(),
                   static_cast<std::uint32_t>(stages), next_task.data(), scratch.data()});
  }
}

}  // namespace warpknn::cuda
