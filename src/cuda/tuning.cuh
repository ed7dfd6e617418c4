// Tile sizes and the other figures that are chosen for speed alone.
#pragma once

#include <cstddef>

#include "core/backend.h"

namespace warpknn::cuda::tuning {

/// A scan block compares this many queries with this many targets at a time.
constexpr unsigned kScanTile = 128;
constexpr unsigned kScanStages = 3;
constexpr unsigned kScanBlocksPerProcessor = 2;
/// A row's survivors are merged into its list once any one thread has staged this many.
constexpr unsigned kScanFlushAt = 10;

/// One launch compares about this many pairs times columns, which keeps it under
/// a second on the slowest supported card. Consumer cards are that much slower in double.
constexpr double kScanLaunchCost = 5e12;
constexpr double kDirectLaunchCost = 5e10;
/// The scratch lists of one launch of an exact scan stay near this size.
constexpr std::size_t kLaunchListBytes = std::size_t{256} << 20;

/// Rows of at least this many columns get a block each in the L2-norm kernel, not a warp.
constexpr std::size_t kWideNormCols = 1024;

/// A join's stage holds one panel of its rows for every this many that they have, up to the most.
constexpr unsigned kJoinPanelsPerStep = 8;
constexpr unsigned kJoinMaxPanels = 4;

constexpr unsigned kWalkThreads = 256;
/// A table of visited rows grows no larger than this unless its list needs it to.
constexpr std::size_t kWalkTableSlots = 8192;
/// The blocks that share one query's walk: one for each warp of a block.
constexpr unsigned kWalkGroupBlocks = kWalkThreads / 32;
/// Up to this many queries go through the mailroom, and by default get a group of blocks each if
/// their rows have this many columns.
constexpr std::size_t kMailedQueries = 16;
constexpr std::size_t kGroupedCols = 256;
/// The most queries that a resident kernel serves at once.
constexpr std::size_t kResidentQueries = 4;

constexpr DeviceTraits traits() {
  DeviceTraits traits;
  traits.cell_rows = 1024;
  traits.task_rows = kScanTile;
  traits.pair_overhead = 32;
  traits.round_pairs = 30000;
  traits.fixed_cost = 1e12;
  traits.walk_pairs = 3000;
  return traits;
}

}  // namespace warpknn::cuda::tuning
