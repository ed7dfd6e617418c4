// Writes the blocks that hold an index's rows. A removed row is always written blank: as zeros, or
// if it is sparse with no values at all.
//
// The caller owns the arrays, so that R can hold an index as ordinary vectors and save it. The core
// asks an IndexStorage for them, and only fills them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/index/index.h"

namespace warpknn {

/// A block's number, and how many values it holds.
struct BlockSize {
  std::size_t number;
  std::size_t values;
};

/// A RowBlock that is being written.
struct NewBlock {
  void* values = nullptr;
  std::uint32_t* counts = nullptr;
  std::uint32_t* columns = nullptr;
};

/// Gives a new index its large arrays, uninitialised. Only called on the thread that started the
/// work.
class IndexStorage {
 public:
  virtual ~IndexStorage() = default;

  /// The arrays for each of `sizes`. A call for all the blocks of a layout discards earlier ones.
  /// Any other keeps them, and may add blocks at the end.
  virtual std::vector<NewBlock> blocks(const BlockLayout& layout,
                                       const std::vector<BlockSize>& sizes) = 0;
  virtual Row* edges(std::size_t count) = 0;
};

/// The index will have between 1 and kMaxRows rows, and at most kMaxEdges edges.
struct IndexCall {
  /// At least one row.
  const Source& data;
  IndexStorage& storage;
  /// Calibrates an index that is too large to be walked on the device that builds it.
  Backend& host;
  Workers& workers;
};

/// Stores the call's data. Throws InputError if single precision was asked for and a row is outside
/// its range. Other bad values are copied, for loading to report.
IndexRows store_rows(Precision precision, const IndexCall& call);

/// Stores the call's rows after the old ones, whose full blocks are shared. They become sparse if
/// those are. Under automatic precision all are rewritten as doubles if a new value needs that.
/// Throws InputError for a bad new row.
IndexRows append_rows(const Index& old, const IndexCall& call);

/// Writes copies of the blocks with these numbers, in the index's own layout.
void rewrite_blocks(const Index& index, const std::vector<std::size_t>& numbers,
                    IndexStorage& storage, Workers& workers);

}  // namespace warpknn
