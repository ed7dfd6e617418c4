// Tile sizes, launch budgets and the other figures that are chosen for speed alone. Kernels take
// their shapes from here, and the core's planner gets its cost model from `traits()`.
#pragma once

#include <algorithm>
#include <cstddef>

#include "core/backend/backend.h"

namespace warpknn::cuda::tuning {

/// A multiprocessor scans this many queries against this many targets at a time.
constexpr unsigned kScanQueries = 256;
constexpr unsigned kScanTile = 128;
/// How many panels of rows each scan kernel keeps in shared memory, to load ahead of its work. The
/// portable kernel keeps fewer where that lets a second block share the multiprocessor.
constexpr unsigned kPortableStages = 3;
constexpr unsigned kHopperQueryStages = 4;
constexpr unsigned kHopperTargetStages = 5;
/// A *survivor* is a score that beats its query's threshold. A query's survivors are merged into
/// its candidate list once any one thread has set aside this many.
constexpr unsigned kScanFlushAt = 7;
/// The same, where tasks share lists and a merge must take a lock.
constexpr unsigned kLockedFlushAt = 25;

/// Wide queries are read again for each tile, and this much of them can stay in an L2 cache. The
/// targets pass through it too, and the largest cards keep a copy in each of its halves.
constexpr std::size_t cached_query_bytes(std::size_t l2_bytes) { return l2_bytes / 4; }

/// An interrupt is seen only between launches, so each launch has a budget that is meant to keep it
/// under a second. The budgets below are for a large card. This is the share of them that a card
/// with these multiprocessors and this major compute capability gets.
constexpr double launch_share(unsigned processors, int major) {
  // Capability 7.5 has room for one stage of the scanner, and some such cards have no tensor cores.
  return std::min(processors / 128.0, 1.0) / (major < 8 ? 4 : 1);
}

/// Budgets in pairs of rows times columns. Brute force gets far less, because consumer cards are
/// that much slower in double.
constexpr double kScanLaunchCost = 1e13;
constexpr double kBruteForceLaunchCost = 5e10;
/// The same, for kernels that read a row from global memory for each pair.
constexpr double kGatherLaunchCost = 3e11;
/// The budget for pruning a graph's edges, in pairs of edges.
constexpr double kPruneLaunchCost = 8e9;
/// How many times as long a pair takes in l1 or l0, where each column takes a subtraction.
constexpr double kDifferenceCost = 16;

constexpr double scan_launch_cost(Norm norm) {
  return norm == Norm::l2 ? kScanLaunchCost : kScanLaunchCost / kDifferenceCost;
}

/// The scratch lists of one launch of an exact scan stay near this size.
constexpr std::size_t kLaunchListBytes = std::size_t{256} << 20;

/// Starting and ending a task takes as long as one tile of this many columns.
constexpr double kTaskCols = 512;
/// A task takes this much longer after hyperplane pruning, since its queries are scattered and
/// other tasks write to their lists too.
constexpr double kGatheredCost = 1.4;

/// Rows of at least this many columns get a block each in the L2-norm kernel, not a warp.
constexpr std::size_t kWideNormCols = 1024;

/// Each pipeline step of an NN-descent join loads 1 / kJoinPanelsPerStep of a row's panels, and at
/// most kJoinMaxPanels of them.
constexpr unsigned kJoinPanelsPerStep = 8;
constexpr unsigned kJoinMaxPanels = 4;

constexpr unsigned kBeamThreads = 256;
/// A batched beam search prefetches this many columns of each row. It reads the rest only if the
/// row may still enter the candidate queue.
constexpr unsigned kBeamPrefetchCols = 512;
/// A table of visited rows grows no larger than this unless the length of the candidate queue
/// requires it.
constexpr std::size_t kBeamTableSlots = 8192;
/// A batch of queries up to this size stays on the device for the validation sample.
constexpr std::size_t kKeptQueryBytes = std::size_t{256} << 20;
/// The blocks that share one query's beam search, and the threads of each.
constexpr unsigned kBeamGroupBlocks = 8;
constexpr unsigned kLatencyThreads = 512;
/// The most rows that a beam search offers its queue between merges: in one block, and in a group
/// that has the shared memory.
constexpr unsigned kBeamChunk = 512;
constexpr std::size_t kGroupChunk = 2048;
/// Up to this many queries go through pinned memory, and by default get a group of blocks each.
constexpr std::size_t kPinnedQueries = 16;

/// A warp that searches an inverted index keeps this many sums in shared memory, and each of its
/// lanes has this many postings in flight. A multiprocessor should hold this many such warps.
constexpr unsigned kInvertedSlots = 2048;
constexpr unsigned kPostingsAhead = 4;
constexpr unsigned kInvertedWarps = 24;
/// Measuring a sparse row costs about as much as this many postings.
constexpr float kPostingsPerMeasuredRow = 64;
/// Such a warp takes no further query once it has run for this many cycles, so that a launch ends
/// in time for an interrupt. No answer depends on which launch finds it.
constexpr long long kInvertedLaunchCycles = 100'000'000;
/// What that search costs for each posting, and for each value of the query, in the columns of a
/// CostModel. Re-ranking is left out, as it is for a scan.
constexpr double kPostingColumns = 1200;
constexpr double kQueryValueColumns = 20000;

constexpr DeviceTraits traits() {
  DeviceTraits traits;
  traits.ivf_list_rows = 1024;
  traits.task_rows = kScanQueries;
  traits.costs.pair_overhead = 32;
  traits.costs.round_pairs = 15000;
  traits.costs.descent_latency = 1e12;
  traits.costs.beam_pairs = 8000;
  traits.queries_per_pass = 160;
  traits.least_separated_rows = 150000;
  traits.leaves_host_idle = true;
  traits.costs.beam_latency = 5e8;
  traits.costs.exact_latency = 1.2e11;
  traits.lone_queries = kPinnedQueries;
  traits.lone_beam_width = 32;
  traits.costs.lone_beam_latency = 2.1e10;
  traits.costs.lone_entry_latency = 1.3e8;
  traits.costs.single_exact_latency = 1.8e10;
  traits.costs.single_reading_queries = 128;
  traits.costs.difference_factor = kDifferenceCost;
  traits.costs.unpruned_pair = kGatheredCost;
  traits.reading_queries = kScanQueries;
  return traits;
}

/// What comparing two rows costs, in the unit of the budgets.
constexpr double pair_cost(std::size_t cols) {
  return static_cast<double>(cols) + traits().costs.pair_overhead;
}

}  // namespace warpknn::cuda::tuning
