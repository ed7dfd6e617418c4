// A batch of queries, in the two forms that a scan needs: reduced rows for scoring, and mapped rows
// for distances in double. Both use the scaling of the rows that are searched.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "core/metric/queries.h"
#include "cpu/data/dataset.h"
#include "cpu/data/points.h"
#include "cpu/data/row_set.h"
#include "cpu/data/sparse_table.h"

namespace warpknn::cpu {

/// A query that lies too far from the data for float is clamped. Its residual is then infinite, so
/// that no answer is certified from its scores. Sparse queries stay sparse, unless one is clamped
/// or the metric fills in their zeros.
class QueryRows final : public RowSet {
 public:
  /// Reads all the queries. If that throws `Queries::Invalid`, the caller receives it.
  QueryRows(const Queries& queries, const Dataset& targets, Workers& workers);

  const Dataset& targets() const override { return targets_; }
  std::size_t rows() const override { return order_.size(); }
  Row source_row(Row position) const override { return order_[position]; }
  const Table& table() const override { return reduced_ ? reduced_->table() : sparse_table_; }
  RowNorm norm(Row position) const override { return norms_[position]; }
  const double* mapped(Row position, Buffer<double>& scratch) const override;
  void reorder(std::vector<Row> order, Workers& workers) override;

 private:
  /// Returns false, and keeps nothing, if a query has to be clamped.
  bool keep_sparse(const Queries& queries, Workers& workers);
  void measure_sparse(Workers& workers);
  void reduce(Row position);

  const Dataset& targets_;
  std::vector<Row> order_;
  std::vector<RowNorm> norms_;

  /// Dense queries.
  Buffer<double> mapped_;  ///< in the source's order
  std::optional<Points> reduced_;

  /// Sparse ones, mapped.
  std::optional<SparseTable> sparse_;
  std::vector<float> squared_;
  Table sparse_table_;
};

}  // namespace warpknn::cpu
