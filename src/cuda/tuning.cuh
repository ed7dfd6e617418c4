// Tile sizes and the other figures that are chosen for speed alone.
#pragma once

#include <algorithm>
#include <cstddef>

#include "core/backend/backend.h"

namespace warpknn::cuda::tuning {

/// A multiprocessor scans this many queries against this many targets at a time.
constexpr unsigned kScanQueries = 256;
constexpr unsigned kScanTile = 128;
/// The panels that each kernel holds in shared memory.
constexpr unsigned kPortableStages = 3;
constexpr unsigned kHopperQueryStages = 4;
constexpr unsigned kHopperTargetStages = 5;
/// A row's survivors are merged into its list once any one thread has staged this many.
constexpr unsigned kScanFlushAt = 7;
/// Or this many, if that takes a lock.
constexpr unsigned kLockedFlushAt = 25;

/// Wide queries are read again for each tile, and this much of them can stay in the L2 cache.
constexpr std::size_t kCachedQueryBytes = std::size_t{12} << 20;

/// An interrupt is seen only between launches, so each has a budget that is meant to keep it under
/// a second. The costs below are for a large card, and others get this share of them.
constexpr double launch_share(unsigned processors, int major) {
  // Capability 7.5 has room for one stage of the scanner, and some such cards have no tensor cores.
  return std::min(processors / 128.0, 1.0) / (major < 8 ? 4 : 1);
}

/// In pairs times columns. Consumer cards are that much slower in double.
constexpr double kScanLaunchCost = 1e13;
constexpr double kBruteForceLaunchCost = 5e10;
/// The same, where each pair reads a row from memory.
constexpr double kGatherLaunchCost = 3e11;
/// In pairs of edges.
constexpr double kPruneLaunchCost = 8e9;
/// `DeviceTraits::difference_cost`: l1 and l0 have no use for the tensor cores.
constexpr double kDifferenceCost = 16;

constexpr double scan_launch_cost(Norm norm) {
  return norm == Norm::l2 ? kScanLaunchCost : kScanLaunchCost / kDifferenceCost;
}

/// The scratch lists of one launch of an exact scan stay near this size.
constexpr std::size_t kLaunchListBytes = std::size_t{256} << 20;

/// Starting and ending a task takes as long as one tile of this many columns.
constexpr double kTaskCols = 512;
/// A task takes this much longer if its queries are scattered, and share their lists.
constexpr double kGatheredCost = 1.4;

/// Rows of at least this many columns get a block each in the L2-norm kernel, not a warp.
constexpr std::size_t kWideNormCols = 1024;

/// A join's stage holds one panel of its rows for every this many that they have, up to the most.
constexpr unsigned kJoinPanelsPerStep = 8;
constexpr unsigned kJoinMaxPanels = 4;

constexpr unsigned kBeamThreads = 256;
/// A batch asks early for this much of each row. It reads the rest only if the row may still win.
constexpr unsigned kBeamPrefetchCols = 512;
/// A table of visited rows grows no larger than this unless its list needs it to.
constexpr std::size_t kBeamTableSlots = 8192;
/// A batch that takes no more than this stays on the device for its audit.
constexpr std::size_t kKeptQueryBytes = std::size_t{256} << 20;
/// The blocks that share one query's walk: one for each warp of a block.
constexpr unsigned kBeamGroupBlocks = kBeamThreads / 32;
/// Up to this many queries go through the mailroom, and by default get a group of blocks each if
/// their rows have this many columns.
constexpr std::size_t kPinnedQueries = 16;
constexpr std::size_t kGroupedCols = 256;
/// The most queries that a resident kernel serves at once.
constexpr std::size_t kResidentQueries = 4;
/// It has room for a list of this length, so that a hard query's second walk needs no new launch.
constexpr std::uint32_t kResidentItopk = 256;

constexpr DeviceTraits traits() {
  DeviceTraits traits;
  traits.ivf_list_rows = 1024;
  traits.task_rows = kScanQueries;
  traits.pair_overhead = 32;
  traits.round_pairs = 15000;
  traits.fixed_cost = 1e12;
  traits.beam_pairs = 8000;
  traits.queries_per_pass = 160;
  traits.leaves_host_idle = true;
  traits.beam_latency = 5e8;
  traits.exact_latency = 1.2e11;
  traits.lone_beam_width = 8;
  traits.difference_cost = kDifferenceCost;
  traits.unpruned_pair_cost = kGatheredCost;
  traits.reading_queries = kScanQueries;
  return traits;
}

/// What comparing two rows costs, in the unit of the budgets.
constexpr double pair_cost(std::size_t cols) {
  return static_cast<double>(cols) + traits().pair_overhead;
}

}  // namespace warpknn::cuda::tuning
