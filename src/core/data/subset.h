// A view of some rows of a source, numbered from 0. It copies no values.
#pragma once

#include <utility>
#include <vector>

#include "core/data/source.h"

namespace warpknn {

class RowSubset final : public Source {
 public:
  /// `rows` are ascending. `source` must outlive this.
  RowSubset(const Source& source, std::vector<Row> rows)
      : source_(source), rows_(std::move(rows)) {}

  Shape shape() const override { return {rows_.size(), source_.shape().cols}; }
  Layout layout() const override { return source_.layout(); }
  const double* read(Run run, double* scratch) const override;
  bool is_sparse() const override { return source_.is_sparse(); }
  std::size_t most_nonzeros(std::size_t line) const override;
  void nonzeros(Run run, std::vector<Nonzero>& out) const override;

  /// The source's number for each row.
  const std::vector<Row>& rows() const { return rows_; }

 private:
  const Source& source_;
  std::vector<Row> rows_;
};

}  // namespace warpknn
