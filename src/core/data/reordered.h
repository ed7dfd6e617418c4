// A view of a source with its columns in a new order. It serves queries whose named columns are in
// a different order from those of the rows that are searched.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/data/source.h"

namespace warpknn {

class Reordered final : public Source {
 public:
  /// `columns` holds each of the source's column numbers once, from 1, and must outlive this.
  Reordered(std::unique_ptr<Source> source, const int* columns);

  Shape shape() const override { return source_->shape(); }
  Layout layout() const override { return source_->layout(); }
  const double* read(Run run, double* scratch) const override;
  bool is_sparse() const override { return source_->is_sparse(); }
  std::size_t most_nonzeros(std::size_t line) const override;
  void nonzeros(Run run, std::vector<Nonzero>& out) const override;

 private:
  std::size_t column(std::size_t position) const { return columns_[position] - 1; }

  std::unique_ptr<Source> source_;
  const int* columns_;
  /// The inverse of `column`, for a sparse source.
  std::vector<std::uint32_t> positions_;
};

}  // namespace warpknn
