// Exports an index in the file format of hnswlib (Malkov and Yashunin, arXiv 1603.09320).
#pragma once

#include <ostream>

#include "core/backend/backend.h"
#include "core/index/index.h"

namespace warpknn {

/// Writes what `HierarchicalNSW::loadIndex` reads, in this machine's byte order. It holds the rows
/// that have not been removed, of which there is at least one, labelled by their numbers. Level 0
/// is their graph. Of a removed row it holds only the label, marked as deleted. The metric must be
/// Euclidean, cosine or the inner product. Stops early if `out` fails. Throws InputError for a row
/// that float cannot hold.
void write_hnsw(Backend& backend, const Index& index, std::ostream& out, Workers& workers);

}  // namespace warpknn
