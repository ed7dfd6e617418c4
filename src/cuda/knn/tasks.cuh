// Cuts a scan into *tasks*, the pieces that blocks work on, and groups tasks into batches that fit
// a launch's time and memory. A *tile* is up to `tuning::kScanTile` consecutive targets. This is
// all host code, and makes no CUDA call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/backend/scan_plan.h"
#include "cuda/tuning.cuh"

namespace warpknn::cuda {

/// One block's work: up to `tuning::kScanQueries` queries against some ranges of rows.
struct BlockTask {
  Range queries;             ///< slots in the launch's array of queries
  Range targets;             ///< entries of `TaskList::targets`, none of them empty
  std::uint32_t tiles;       ///< the tiles that cover those ranges
  std::uint32_t first_list;  ///< the list of slot s is number first_list + s
};

struct TaskList {
  std::vector<BlockTask> tasks;
  std::vector<Range> targets;

  /// Adds tasks that compare every slot in `queries` with every row in `rows`.
  void add_product(Range queries, Range rows, Row task_queries = tuning::kScanQueries);

  /// Each task cut down to those of its tiles whose numbers are in `tiles`, if it has any.
  TaskList cut_to(Range tiles) const;
};

/// The part of a plan that one launch covers.
struct Batch {
  Range queries;  ///< entries of `ScanPlan::queries`; slots count from the first
  /// So that a few queries can still fill the device, their targets are split into this many parts,
  /// with a candidate list for each, which the caller merges afterwards. The list of slot s and
  /// part p is number p * queries.size() + s.
  std::uint32_t parts = 1;
  TaskList work;
};

struct BatchLimits {
  double pairs = 0;
  std::size_t lists = 0;
  std::size_t concurrent_tasks = 0;
  /// The tasks whose queries fit the L2 cache together. At least 1.
  std::size_t cached_tasks = SIZE_MAX;
};

/// Returns the batch that starts at `first_task`, and moves `first_task` past it. A batch holds at
/// least one task, even if that exceeds the limits.
Batch next_batch(const ScanPlan& plan, std::size_t& first_task, const BatchLimits& limits);

}  // namespace warpknn::cuda
