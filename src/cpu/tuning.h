// The sizes that tune the CPU back end, gathered in one place. They affect speed and memory, but
// none of them changes what a call promises.
#pragma once

#include <cstddef>

#include "core/backend/backend.h"

namespace warpknn::cpu {

constexpr DeviceTraits kTraits = [] {
  DeviceTraits traits;
  traits.ivf_list_rows = 256;
  traits.task_rows = 384;
  traits.costs.pair_overhead = 16;
  traits.costs.round_pairs = 1800;
  traits.costs.descent_latency = 1e9;
  traits.costs.beam_pairs = 300;
  traits.costs.beam_overhead = 35000;
  // Hyperplane pruning with margins rules out more pairs than a sample of queries shows.
  traits.costs.unpruned_pair = 0.8;
  traits.reading_queries = 16;
  traits.separates_every_job = true;
  traits.finishes_by_probes = true;
  // Every scan prunes by hyperplanes, so triangles spare it little more than scoring the centres.
  traits.pruned_queries = 8;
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

/// While scores are offered to a series of candidate lists, the list this far ahead is prefetched.
constexpr std::size_t kListsAhead = 3;

/// The most entries of a list or of an answer that are prefetched.
constexpr std::size_t kPrefetchedEntries = 64;

/// A graph's answers are kept together within bands of this many rows (cpu/knn/answers.h), if they
/// have at most this many neighbours. That bounds the band that each thread copies.
constexpr std::size_t kBandRows = 256;
constexpr std::size_t kMostBandedNeighbours = 256;

/// How many nearest IVF lists are found for each row at first. The rest are found only if the
/// probes go on to half of these.
constexpr std::size_t kFirstRankedLists = 24;

/// The queries from which a probe judges which IVF lists to scan, and how far ahead it prefetches
/// their nearest lists.
constexpr std::size_t kProbeSampleRows = 1024;
constexpr std::size_t kQueriesAhead = 16;

/// Rows find their nearest centres by way of pivots (cpu/ivf/assign.cpp) if there are more than
/// this many IVF lists, and at least this many rows for each list.
constexpr std::size_t kMostListsWithoutPivots = kBlockRows;
constexpr std::size_t kPivotRowsPerList = 8;
constexpr std::size_t kListsPerPivot = 16;
/// With pivots, a row is scored against this many centres at a time, and so against at least these.
constexpr std::size_t kPivotStep = 192;

/// The margins of an IVF list (cpu/ivf/hyperplane_pruning.cpp) are worth computing if more than
/// this many queries would otherwise scan it.
constexpr std::size_t kMarginQueries = 48;

/// Queries are never divided among threads into smaller blocks than this.
constexpr std::size_t kLeastQueries = 32;

/// The most candidates that one thread holds in scratch lists, unless `kLeastQueries` needs more.
constexpr std::size_t kScratchCandidates = std::size_t{1} << 17;

/// A candidate list of up to this many slots is updated by vector comparisons, and up to this many
/// in registers.
constexpr std::size_t kShortListSlots = 128;
constexpr std::size_t kRegisterSlots = 32;

/// Up to this many candidates are sorted by counting, which is quadratic but has no branches.
constexpr std::size_t kCountingSortLimit = 128;

/// A row's local join in NN-descent takes at most this many of its neighbours, and this many of its
/// reverse neighbours.
constexpr std::size_t kJoinForward = 24;
constexpr std::size_t kJoinReverse = 95;

/// Loading reads this many of a source's lines (its rows or its columns, whichever are contiguous)
/// at a time, and this many values of each.
constexpr std::size_t kPatchLines = 16;
constexpr std::size_t kPatchLength = 512;

/// The values that brute force keeps in cache while a group of queries passes over them.
constexpr std::size_t kBruteForceValues = std::size_t{1} << 15;

/// Up to this many queries cost less to scan in double than their targets cost to pack.
constexpr std::size_t kBruteForceQueries = 2;

/// Work is cut into about this many pieces for each thread, which evens out their loads.
constexpr std::size_t kSharesPerThread = 4;

/// The beam searches in one item of work: enough to repay waking a thread, and to read several
/// queries from their source at once.
constexpr std::size_t kLeastSearches = 4;
constexpr std::size_t kMostSearches = 64;

/// A batch is searched in order of its queries' nearest starting rows, so that one search finds the
/// rows of the last in cache. That is done if the int8 codes take at least this many bytes, and the
/// batch follows at least this many edges for each row of the index.
constexpr std::size_t kUncachedCodes = std::size_t{1} << 22;
constexpr std::size_t kOrderedEdgesPerRow = 8;
/// The starting rows that give that order.
constexpr std::size_t kOrderingStarts = 128;
/// The most values of queries that are held for ordering.
constexpr std::size_t kOrderedValues = std::size_t{1} << 23;

/// The iterations of a beam search between checks for cancellation.
constexpr std::size_t kCheckedIterations = 16;

/// A beam search's table of visited rows has this many slots for each edge that it may follow, up
/// to a maximum.
constexpr std::size_t kVisitedSlack = 4;
constexpr std::size_t kMostVisitedSlots = std::size_t{1} << 17;

/// The bytes of coded rows that are on their way into the cache while one is scored.
constexpr std::size_t kPrefetchedCodes = 8192;

/// The int8 codes can rank a row's neighbours if their typical error is under this share of the
/// spread of those neighbours' distances.
constexpr double kToleratedNoise = 0.05;

/// Whether a data set gets int8 codes is judged from this many rows, and this many of the nearest
/// edges of each.
constexpr std::size_t kJudgedRows = 64;
constexpr std::size_t kJudgedEdges = 16;

/// Scans multiply int8 codes only from this many rows and columns. Whether they do is then judged
/// from this many of the rows.
constexpr std::size_t kLeastCodedRows = 4096;
constexpr std::size_t kLeastCodedCols = 32;
constexpr std::size_t kCoarsenessRows = 128;
/// Coding plain data for one search repays itself from this many queries.
constexpr std::size_t kLeastCodedQueries = 1000;
/// Where the stored rows are already as large as the input, a graph's codes may take this many
/// bytes, and this many for each row.
constexpr std::size_t kSpareCodeBytes = std::size_t{16} << 20;
constexpr std::size_t kSpareCodeRowBytes = 64;
/// An exact scan multiplies codes if it has this many pairs for each row that they leave to
/// re-rank.
constexpr double kPairsPerReranked = 100;

/// Stored rows of this many bytes are as quick to read in any order, so they are never moved.
constexpr std::size_t kUnmovedRowBytes = 1024;

/// A beam search with a longer queue than this merges its candidates in, a batch at a time.
constexpr std::size_t kLongQueue = 48;
constexpr std::size_t kQueueBatch = 16;
static_assert(kQueueBatch <= kBlockRows, "`merge` takes no more at once");

/// A k-d tree (cpu/exact_index/) is considered for up to this many columns, and from this many
/// rows. A trial tree has that many rows too.
constexpr std::size_t kMostTreeCols = 16;
constexpr std::size_t kLeastTreeRows = 4096;
constexpr std::size_t kLeafRows = 16;
/// Visiting a node costs as much as a scan of this many columns, for each of its own and a few
/// more.
constexpr double kNodeColumns = 100;
constexpr std::size_t kNodeOverhead = 4;
/// If a search of the trial tree costs more pairs than this, a scan with pruning is faster.
constexpr double kMostSampledTreePairs = 6000;
/// A tree for one search of plain data repays itself from this many queries.
constexpr std::size_t kLeastTreeQueries = 256;

/// The columns of a scan that cost as much as one posting of an inverted index, and as one stored
/// value of a row whose distance is computed.
constexpr double kPostingColumns = 40;
constexpr double kMergeColumns = 200;
/// Reading a posting again costs as much as sweeping this many rows' overlaps.
constexpr double kPostingsPerSweep = 6;
/// A search that may skip common columns takes its first ceiling from one in this many postings.
constexpr std::size_t kPostingsPerSeed = 128;

/// An exact index is tried on this many queries, and its cost is estimated for this many
/// neighbours.
constexpr std::size_t kPilotQueries = 32;
constexpr std::size_t kPilotK = 15;

/// The values that a thread touches per item of work, where each is touched about once.
constexpr std::size_t kItemValues = std::size_t{1} << 18;

}  // namespace warpknn::cpu
