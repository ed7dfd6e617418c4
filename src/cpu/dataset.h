// The one copy of the data that an engine holds.
#pragma once

#include <cstddef>
#include <vector>

#include "core/backend.h"
#include "core/bounds.h"
#include "core/frame.h"
#include "cpu/buffer.h"
#include "cpu/simd/kernels.h"

namespace warpknn::cpu {

/// The stored rows, row-major. Filter rows are made from them as they are packed, which costs a
/// few percent of a scan and spares a second copy.
class Dataset {
 public:
  /// Reads the source, in its own order. Throws InputError if it cannot be searched.
  Dataset(const GraphJob& job, const Kernels& kernels);
  Dataset(const Dataset&) = delete;
  Dataset& operator=(const Dataset&) = delete;

  /// Moves source row `order[p]` to position p. Called at most once.
  void reorder(std::vector<Row> order);

  std::size_t rows() const { return shape_.rows; }
  std::size_t cols() const { return shape_.cols; }
  const Table& table() const { return table_; }
  const Frame& frame() const { return frame_; }
  const ErrorModel& errors() const { return errors_; }
  const Kernels& kernels() const { return kernels_; }
  Workers& workers() const { return job_.workers; }

  Row source_row(Row position) const { return order_[position]; }

  RowNorm norm(Row position) const;

 private:
  Survey read();
  void find_maps();
  void choose_filter(Survey survey);
  void find_norms();

  GraphJob job_;
  const Kernels& kernels_;
  Shape shape_;
  Buffer<float> floats_;
  Buffer<double> doubles_;
  std::vector<Row> order_;
  std::vector<RowMap> maps_;
  std::vector<float> norms_;
  std::vector<float> float_centre_;
  std::vector<double> double_centre_;
  Table table_;
  Frame frame_;
  ErrorModel errors_;
};

}  // namespace warpknn::cpu
