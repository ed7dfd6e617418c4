// The interface to the query side of a scan: a batch of queries in a search, or the data set itself
// in a graph. It lets one implementation of each step serve both.
#pragma once

#include <cstddef>
#include <vector>

#include "core/base/buffer.h"
#include "core/base/workers.h"
#include "core/metric/error_bounds.h"
#include "cpu/simd/kernels.h"

namespace warpknn::cpu {

class Dataset;

/// Rows are named by position, which is the source's order until `reorder`.
class RowSet {
 public:
  RowSet() = default;
  RowSet(const RowSet&) = delete;
  RowSet& operator=(const RowSet&) = delete;
  virtual ~RowSet() = default;

  /// The rows that these are searched among, and whose scaling they share. A Dataset returns
  /// itself.
  virtual const Dataset& targets() const = 0;

  virtual std::size_t rows() const = 0;
  virtual Row source_row(Row position) const = 0;

  /// The table from which the kernels read the reduced rows.
  virtual const Table& table() const = 0;
  virtual RowNorm norm(Row position) const = 0;

  /// The mapped row, which may be written to `scratch`.
  virtual const double* mapped(Row position, Buffer<double>& scratch) const = 0;

  /// Moves source row `order[p]` to position p. Called at most once.
  virtual void reorder(std::vector<Row> order, Workers& workers) = 0;
};

}  // namespace warpknn::cpu
