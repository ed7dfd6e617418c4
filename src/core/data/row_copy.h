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
  /// Stores the values as `type`, or as doubles if that would change one.
  RowCopy(const Source& source, ValueType type, Workers& workers);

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
