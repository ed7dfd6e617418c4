#include "core/data/row_copy.h"

#include <algorithm>
#include <atomic>

#include "core/data/convert.h"
#include "core/data/rows.h"

namespace warpknn {

RowCopy::RowCopy(const Source& source, ValueType type, Workers& workers) {
  if (source.is_sparse()) {
    sparse_.emplace(source, workers);
    return;
  }
  const Shape shape = source.shape();
  std::atomic<bool> has_floats{type == ValueType::float32};
  if (has_floats) {
    floats_ = Buffer<float>(shape.rows * shape.cols);
    rows_ = {floats_.data(), shape};
    for_each_row(source, workers, [&](std::size_t row, const double* values) {
      if (!narrow(values, &floats_[row * shape.cols], shape.cols)) has_floats = false;
    });
  }
  if (has_floats) return;
  floats_ = {};
  doubles_ = Buffer<double>(shape.rows * shape.cols);
  rows_ = {doubles_.data(), shape};
  for_each_row(source, workers, [&](std::size_t row, const double* values) {
    std::copy_n(values, shape.cols, &doubles_[row * shape.cols]);
  });
}

}  // namespace warpknn
