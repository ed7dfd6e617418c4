// Exact search among more rows, or for more queries, than fit on the device.
//
// The rows are loaded a *block* at a time. Each block is searched for a *chunk* of queries at a
// time, and the answers are merged on the host. They are the same as if everything had fitted,
// because every block is scaled alike.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/backend/device_index.h"
#include "core/backend/memory.h"
#include "core/base/buffer.h"
#include "core/search/strategies.h"

namespace warpknn {

/// The nearest rows found so far for each query, on the host.
class Nearest {
 public:
  Nearest(Shape shape, Workers& workers);

  std::size_t width() const { return width_; }
  const Neighbour* operator[](std::size_t query) const { return &entries_[query * width_]; }

  /// Adds ascending neighbours that the query does not have yet. Threads may serve different
  /// queries at once.
  void merge(std::size_t query, const std::vector<Neighbour>& found);

  void clear(std::size_t query) {
    std::fill_n(&entries_[query * width_], width_, Neighbour::none());
  }

  /// Fills a search's output.
  void write(GraphOutput output, Workers& workers) const;

 private:
  std::size_t width_;
  Buffer<Neighbour> entries_;
};

/// The queries of one pass, and where their neighbours go.
struct Pass {
  const Queries& queries;
  /// Ascending. They number both `queries` and `nearest`.
  const std::vector<Row>& numbers;
  Nearest& nearest;
  /// A byte for each of the source's rows, 0 if it may not be returned. Null for all.
  const std::uint8_t* allowed = nullptr;
};

/// Loads a block of rows at a time, and passes the queries by it in chunks. Two lanes of threads
/// take chunks in turn, so that one reads, copies and merges while the other's kernels run.
class BatchedScan {
 public:
  /// Plans for these `queries`, beside `host_bytes` that the caller is about to take. Throws
  /// MemoryError if not even a few of them fit.
  BatchedScan(Backend& backend, const Workload& queries, Workers& workers,
              std::size_t host_bytes = 0);
  ~BatchedScan();

  /// Offers the ascending `rows` of `source` to the pass. `stats` has been through
  /// `scan_statistics`.
  void scan(const Source& source, const SampleStatistics& stats, const std::vector<Row>& rows,
            const Pass& pass);

  /// Offers rows that are loaded already. `pass.allowed` is as `QueryJob::allowed`.
  void scan(const Targets& targets, const Pass& pass);

  /// The `width` nearest of all the rows of `source`, for every query.
  Nearest search(const Source& source, const SampleStatistics& stats, const Queries& queries,
                 std::size_t width);

 private:
  struct Lane;
  struct Block;

  void pass_by(const Block& block, const Pass& pass);

  Backend& backend_;
  Workers& workers_;
  MemoryPlan memory_;
  std::size_t chunk_queries_;
  std::size_t block_bytes_;
  std::vector<std::unique_ptr<Lane>> lanes_;
};

}  // namespace warpknn
