// Makes an index, or a longer one from an old one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/index/index.h"
#include "core/verbs/searcher.h"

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

/// Needs 1 <= degree <= intermediate_degree, within kMaxDegree and kMaxIntermediateDegree. Either
/// may exceed the rows.
struct IndexRequest {
  Metric metric = Metric::euclidean;
  std::size_t degree = 64;
  std::size_t intermediate_degree = 128;
  Precision precision = Precision::automatic;
  std::uint64_t seed = 0;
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

struct BuiltIndex {
  /// Points into the storage's arrays.
  Index index;
  /// The index, loaded on the device that built it. May be null.
  std::unique_ptr<Searcher> searcher;
};

BuiltIndex build_index(Backend& backend, const IndexRequest& request, const IndexCall& call);

/// Appends rows that have the columns of the valid index `old`. Only they are searched for
/// neighbours; old rows trade a few edges for edges to them. Removed rows are left with neither
/// values nor edges. An InputError is about the new rows.
BuiltIndex extend_index(Backend& backend, const Index& old, const IndexCall& call);

}  // namespace warpknn
