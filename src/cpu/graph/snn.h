// The shared-nearest-neighbour graph on the CPU (see core/graph/snn.h).
//
// The *reverse neighbours* of a row are the rows that list it. The *partners* of a row, which share
// a neighbour with it, are therefore the reverse neighbours of its list's entries. A thread finds
// them for one row at a time, and sums each pair's strength (core/graph/overlap.h) in an array with
// an entry for every row. Pairs are found once to be counted and again to be written, so the
// unpruned graph is never held.
#pragma once

#include <cstddef>
#include <memory>

#include "core/graph/snn.h"

namespace warpknn::cpu {

/// The memory that the job takes beside its lists and its result.
std::size_t snn_bytes(const SnnJob& job);

std::unique_ptr<SnnCounter> load_snn(const SnnJob& job);

}  // namespace warpknn::cpu
