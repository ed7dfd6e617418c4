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

  void clear(const std::vector<Row>& queries, Workers& workers);

  /// Fills a search's output.
  void write(GraphOutput output, Workers& workers) const;

 private:
  void clear(std::size_t query) {
    std::fill_n(&entries_[query * width_], width_, Neighbour::none());
  }

  std::size_t width_;
  Buffer<Neighbour> entries_;
};

/// The queries of one pass, and where their neighbours go.
struct Pass {
  const Queries& queries;
  /// Ascending. They number both `queries` and `nearest`.
  const std::vector<Row>& numbers;
  Nearest& nearest;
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

  bool is_host() const { return memory_.is_host(); }

  /// The most rows of `source` that are loaded at once.
  std::size_t block_rows(const Source& source, const SampleStatistics& stats) const;

  /// Offers the ascending `rows` of `source` to the pass. `stats` has been through
  /// `scan_statistics`.
  void scan(const Source& source, const SampleStatistics& stats, const std::vector<Row>& rows,
            const Pass& pass);

  /// Offers rows that are loaded already. `allowed` is as in a QueryJob.
  void scan(const Targets& targets, const std::uint8_t* allowed, const Pass& pass);

  /// The `width` nearest of the ascending `rows` of `source`, for every query.
  Nearest search(const Source& source, const SampleStatistics& stats, const std::vector<Row>& rows,
                 const Queries& queries, std::size_t width);

 private:
  struct Lane;
  struct Block;

  /// The queries in a chunk. They are fewer than planned if they have more neighbours.
  std::size_t chunk_queries(std::size_t k) const;
  void pass_by(const Block& block, const Pass& pass);

  Backend& backend_;
  Workers& workers_;
  MemoryPlan memory_;
  Workload queries_;
  std::size_t chunk_queries_;
  std::size_t block_bytes_;
  std::vector<std::unique_ptr<Lane>> lanes_;
};

}  // namespace warpknn
