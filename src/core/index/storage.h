// Where a new index's arrays come from. The caller owns them, so that R can hold an index as
// ordinary vectors and save it, and the core only fills them.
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

}  // namespace warpknn
