// Chooses which queries scan which IVF lists in each probe.
//
// A query deep inside its own list has all its neighbours there, and an outlier has them in many.
// So a probe scans one list for each query only on average. It takes the pairs of a query and a
// list whose border is nearest, as a share of the distance to the query's last neighbour so far.
// That reaches a recall with about half the pairs that one list for each query would need.
#pragma once

#include <cstddef>

#include "cpu/knn/scan_state.h"

namespace warpknn::cpu {

/// Returns the queries that scan each IVF list in probe number `rank`, and records them in
/// `ScanState::probed`. In probe 0 each scans its own. After the last, each has scanned them all.
Groups next_probing_queries(ScanState& state, std::size_t rank);

/// Fills `ScanState::probed_lists`, and frees what only further probes would need. After the first
/// call since a probe, it does nothing.
void end_probes(ScanState& state);

/// Frees the queries' near lists, and every record of which they have probed.
void forget_probes(ScanState& state);

}  // namespace warpknn::cpu
