// The rows that are searched.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "core/base/buffer.h"
#include "core/metric/error_bounds.h"
#include "core/metric/scaling.h"
#include "cpu/data/load.h"
#include "cpu/data/row_set.h"
#include "cpu/data/sparse_table.h"
#include "cpu/simd/kernels.h"

namespace warpknn::cpu {

/// Whether rows may be left where a row-major source has them, which rules out `reorder`.
enum class Storage { copied, in_place };

/// The stored rows, row-major. Filter rows are made from them as they are packed, which costs a
/// few percent of a scan and spares a second copy.
class Dataset final : public RowSet {
 public:
  /// Reads the source, which must outlive this. Throws InputError if it cannot be searched.
  Dataset(const LoadJob& job, const Kernels& kernels, Storage storage);

  const Dataset& targets() const override { return *this; }
  std::size_t rows() const override { return shape_.rows; }
  Row source_row(Row position) const override { return order_[position]; }
  const Table& table() const override { return table_; }
  RowNorm norm(Row position) const override { return rounded_norm(norms_[position]); }
  const double* mapped(Row position, Buffer<double>& scratch) const override;
  void reorder(std::vector<Row> order, Workers& workers) override;

  std::size_t cols() const { return shape_.cols; }
  const Scaling& scaling() const { return scaling_; }
  const ErrorModel& errors() const { return errors_; }
  const Kernels& kernels() const { return kernels_; }

  /// Takes any mapped row to a filter row.
  DoubleReduction reduced() const { return table_.double_reduction; }

  /// What rounding to float leaves of a filter row with this squared norm.
  RowNorm rounded_norm(float squared) const;

 private:
  DataStatistics copy(const LoadJob& job);
  DataStatistics borrow(const LoadJob& job);
  DataStatistics keep_sparse(const LoadJob& job);
  void find_maps(Workers& workers);
  void choose_reduction(const std::vector<double>& centre, DataStatistics statistics);
  void find_norms(Workers& workers);

  const Source& source_;
  const Kernels& kernels_;
  Shape shape_;
  /// All the rows, or if they are in place, copies of those that their source does not pad.
  Buffer<float> floats_;
  Buffer<double> doubles_;
  std::vector<const void*> addresses_;
  std::vector<Row> order_;
  std::optional<SparseTable> sparse_;
  std::vector<RowMap> maps_;
  std::vector<float> norms_;
  std::vector<float> float_centre_;
  std::vector<double> double_centre_;
  Table table_;
  Scaling scaling_;
  ErrorModel errors_;
};

}  // namespace warpknn::cpu
