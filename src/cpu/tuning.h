// The sizes that tune the CPU back end. None of them changes what a call promises.
#pragma once

#include <cstddef>

#include "core/backend/backend.h"

namespace warpknn::cpu {

constexpr DeviceTraits kTraits = [] {
  DeviceTraits traits;
  traits.ivf_list_rows = 256;
  traits.task_rows = 384;
  traits.pair_overhead = 16;
  traits.round_pairs = 1800;
  traits.fixed_cost = 1e9;
  traits.beam_pairs = 100;
  traits.beam_overhead = 35000;
  // The margins between cells rule out more than a sample shows.
  traits.unpruned_pair_cost = 0.8;
  traits.reading_queries = 16;
  return traits;
}();

/// The register tile is this many rows by this many vectors: 12 accumulators of 16 registers.
constexpr std::size_t kTileRows = 4;
constexpr std::size_t kTileVectors = 3;

/// The most columns packed at once, so that a tile's vectors stay in the first-level cache.
constexpr std::size_t kSlabCols = 208;

/// The most rows on either side of a block of scores. Packing costs in inverse proportion to it.
constexpr std::size_t kBlockRows = 384;

/// The rows whose distances are computed together, so that their sums and cache misses overlap.
constexpr std::size_t kDistanceRows = 4;

/// How many offers ahead a list is prefetched.
constexpr std::size_t kListsAhead = 3;

/// The most entries of a list or of an answer that are prefetched.
constexpr std::size_t kPrefetchedEntries = 64;

/// The nearest cells found for each row at first. The rest are found if a probe asks for them.
constexpr std::size_t kUsualProbes = 14;

/// Beyond this many cells, and with this many rows for each, landmarks guide rows to their cells.
constexpr std::size_t kUnguidedIvfLists = kBlockRows;
constexpr std::size_t kGuidedRowsPerIvfList = 8;
constexpr std::size_t kIvfListsPerLandmark = 16;
/// The centres that a guided row meets at a time, and so the fewest that it ranks.
constexpr std::size_t kTourStep = 192;

/// A cell's margins repay their cost if more than this many queries may need it.
constexpr std::size_t kMarginQueries = 48;

/// Queries are never divided among threads into smaller blocks than this.
constexpr std::size_t kLeastQueries = 32;

/// The most candidates that one thread holds in scratch lists, unless `kLeastQueries` needs more.
constexpr std::size_t kScratchCandidates = std::size_t{1} << 17;

/// Up to this many candidates are sorted by counting, which is quadratic but has no branches.
constexpr std::size_t kCountingSortLimit = 128;

/// The most entries of a row's list, and the most rows that list it, in the row's join.
constexpr std::size_t kJoinForward = 24;
constexpr std::size_t kJoinReverse = 95;

/// The most probes whose pairs a join leaves out. Each takes two bytes a row.
constexpr std::size_t kRememberedProbes = 16;

/// Loading reads this many of a source's lines at a time, and this much of each.
constexpr std::size_t kPatchLines = 16;
constexpr std::size_t kPatchLength = 512;

/// The values that a direct scan keeps in cache while a group of queries passes over them.
constexpr std::size_t kBruteForceValues = std::size_t{1} << 15;

/// Up to this many queries cost less to scan in double than their targets cost to pack.
constexpr std::size_t kBruteForceQueries = 2;

/// The pieces of work for each thread that even out their loads.
constexpr std::size_t kSharesPerThread = 4;

/// The walks in one item of work: enough to repay waking a thread, and to read queries in bands.
constexpr std::size_t kLeastSearches = 4;
constexpr std::size_t kMostSearches = 64;

/// A batch walks in order of its queries' nearest starts, so that one walk finds another's rows in
/// cache, if the codes take this many bytes and the walks follow this many edges for each row.
constexpr std::size_t kUncachedCodes = std::size_t{1} << 22;
constexpr std::size_t kOrderedEdgesPerRow = 8;
/// The most values of queries that are held for ordering.
constexpr std::size_t kOrderedValues = std::size_t{1} << 23;

/// The iterations of a walk between checks for cancellation.
constexpr std::size_t kCheckedIterations = 16;

/// The slots in a walk's table of visited rows: for each edge that it may follow, and at most.
constexpr std::size_t kVisitedSlack = 4;
constexpr std::size_t kMostVisitedSlots = std::size_t{1} << 17;

/// The bytes of coded rows that are on their way into the cache while one is scored.
constexpr std::size_t kPrefetchedCodes = 2048;

/// Codes can rank neighbours if their usual error is under this share of the spread of a list.
constexpr double kToleratedNoise = 0.05;

/// Whether to code a data set is judged by this many rows, and the nearest edges of each.
constexpr std::size_t kJudgedRows = 64;
constexpr std::size_t kJudgedEdges = 16;

/// The values that a thread touches per item of work, where each is touched about once.
constexpr std::size_t kItemValues = std::size_t{1} << 18;

}  // namespace warpknn::cpu
