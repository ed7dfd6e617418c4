// Sparse rows that stay compressed in memory. For each call of a kernel, a few rows at a time are
// expanded into a dense buffer that fits in cache, so results have the same bits as for dense data.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "core/data/sparse.h"
#include "cpu/simd/kernels.h"

namespace warpknn::cpu {

/// Whether to keep rows compressed, given their mean number of stored values. Denser rows take
/// about as little memory uncompressed, and are then read faster.
inline bool stays_sparse(std::optional<std::size_t> nonzeros, std::size_t cols) {
  return nonzeros && 3 * *nonzeros <= cols;
}

/// The values behind a Table that has `sparse` in place of `floats` or `doubles`. Its calls are
/// those of Kernels, for such a table.
class SparseTable {
 public:
  /// Borrows the source's rows if they are compressed already. `order` gives the source's row for
  /// each of the table's, and may change. All three must outlive this.
  SparseTable(const Source& source, const std::vector<Row>& order, const Kernels& kernels,
              Workers& workers);

  /// The narrowest type that holds every value, in which the rows are expanded.
  ValueType type() const { return type_; }

  /// What `statistics_in_place` would find, without reading the zeros.
  DataStatistics statistics(const std::vector<double>& centre, Progress& progress) const;

  double squared_norm(const Table& table, Row number) const;
  void add_rows(const Table& table, Rows rows, float* sums) const;
  void pack(const Slab& slab, float* out) const;
  void map_row(const Table& table, Row number, double* out) const;
  void distances(const Table& table, const double* mapped, Rows rows, double* out) const;

  RowView row(Row number) const { return rows_.row_view(order_[number]); }

  /// The next two need a metric under which a zero stays zero. This one replaces `out` by the
  /// mapped forms of a row's stored values.
  void map_nonzeros(const Table& table, Row number, std::vector<Nonzero>& out) const;

  /// As `distances`, with the same bits, from the mapped values of a sparse query. Its time does
  /// not depend on the columns that neither stores.
  void merged_distances(const Table& table, const std::vector<Nonzero>& query, Rows rows,
                        double* out) const;

  /// As `distances` in l2, but only to about nine digits. Its time goes mostly into the stored
  /// values, since the rows are not expanded.
  void rough_distances(const Table& table, const double* mapped, Rows rows, double* out) const;

 private:
  template <class T, class Visit>
  void write_out(const Slab& slab, std::size_t step, Visit visit) const;

  template <class Visit>
  void in_groups(const Slab& slab, std::size_t step, Visit visit) const;

  std::optional<SparseCopy> copy_;
  /// The source or its copy, whichever has views of sparse rows.
  const Source& rows_;
  const std::vector<Row>& order_;
  const Kernels& kernels_;
  ValueType type_;
};

}  // namespace warpknn::cpu
