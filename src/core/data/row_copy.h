// A row-major copy of a source. It serves work that gathers scattered rows many times, which is
// slow from a source that is stored by column.
#pragma once

#include <optional>

#include "core/base/buffer.h"
#include "core/data/row_blocks.h"
#include "core/data/sparse.h"

namespace warpknn {

/// The copy is sparse if the source is.
class RowCopy {
 public:
  /// Uses floats if `try_floats` and they are lossless.
  RowCopy(const Source& source, bool try_floats, Workers& workers);

  const Source& rows() const {
    if (sparse_) return sparse_->rows();
    return rows_;
  }

 private:
  Buffer<float> floats_;
  Buffer<double> doubles_;
  IndexRows rows_;
  std::optional<SparseCopy> sparse_;
};

}  // namespace warpknn
