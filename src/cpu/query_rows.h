// A batch of queries, in the forms that a scan needs.
#pragma once

#include <cstddef>
#include <vector>

#include "core/queries.h"
#include "cpu/dataset.h"
#include "cpu/points.h"
#include "cpu/row_set.h"

namespace warpknn::cpu {

/// A query that lies too far away for float is clamped, and its residual is infinite.
class QueryRows final : public RowSet {
 public:
  /// Lets `Queries::Invalid` pass.
  QueryRows(const Queries& queries, const Dataset& targets, Workers& workers);

  const Dataset& targets() const override { return targets_; }
  std::size_t rows() const override { return order_.size(); }
  Row source_row(Row position) const override { return order_[position]; }
  const Table& table() const override { return filtered_.table(); }
  RowNorm norm(Row position) const override { return norms_[position]; }
  const double* mapped(Row position, Buffer<double>& scratch) const override;
  void reorder(std::vector<Row> order, Workers& workers) override;

 private:
  void filter(Row position);

  const Dataset& targets_;
  std::vector<Row> order_;
  Buffer<double> mapped_;  ///< in the source's order
  Points filtered_;
  std::vector<RowNorm> norms_;
};

}  // namespace warpknn::cpu
