// From neighbour lists to a search graph (CAGRA: Ootomo et al., arXiv 2308.15136), on the host.
//
// 1. Prune. An edge has a detour through each nearer neighbour that lists its target too. A row
//    keeps the edges with the fewest detours, and among equals the nearest.
// 2. Reverse. A row keeps the first half of those. Up to half of its slots then go to rows that
//    kept it, those that rank it best first, and what remains to its other edges.
// 3. Repair. A row that cannot be reached takes over a spare edge of a neighbour that can. Islands
//    get an entry each, and what is left after kMaxEntries hangs on any row with an edge to spare.
//
// Everywhere, a row that lists itself has no edge in that slot.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "core/base/types.h"
#include "core/base/workers.h"

namespace warpknn {

/// Every beam search scores all the entry points. There are more than this only where no spare edge
/// is found.
constexpr std::size_t kMaxEntries = 1024;
constexpr std::size_t kMaxIntermediateDegree = 1024;

/// The edges of `rows` rows.
struct Graph {
  ListView<Row> edges;
  std::size_t rows = 0;
};

/// Some rows, nearest first.
struct Ranking {
  const Row* rows;
  std::size_t count;
};

/// Writes the pruned edges of `rows`. `ranking_of` serves every row of the graph, on any thread,
/// with at most kMaxIntermediateDegree rows.
void prune_edges(Graph graph, Range rows, const std::function<Ranking(Row)>& ranking_of,
                 Workers& workers);

/// Gives every row the reverse edges that it has room for, from the pruned edges of the rows from
/// `first_new` on. Earlier rows are finished already, and give up fewer of their slots.
void add_reverse_edges(Graph graph, Row first_new, Workers& workers);

/// Makes every row reachable from the entries that it returns.
std::vector<Row> repair(Graph graph, Progress& progress);

}  // namespace warpknn
