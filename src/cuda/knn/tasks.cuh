// Scans cut into the pieces that blocks work on.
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
  TaskList stretch(Range tiles) const;
};

/// The part of a plan that one launch covers.
struct Batch {
  Range queries;  ///< entries of `ScanPlan::queries`; slots count from the first
  /// So that few queries can still fill the device, each has this many lists, for different rows.
  /// The list of slot s and part p is number p * queries.size() + s.
  std::uint32_t parts = 1;
  TaskList work;
};

struct BatchLimits {
  double pairs = 0;
  std::size_t lists = 0;
  std::size_t resident_tasks = 0;
  /// The tasks whose queries fit the L2 cache together. At least 1.
  std::size_t cached_tasks = SIZE_MAX;
};

/// The batch that starts at `first_task`, which it moves past. It passes a limit only to hold one
/// task.
Batch next_batch(const ScanPlan& plan, std::size_t& first_task, const BatchLimits& limits);

}  // namespace warpknn::cuda
