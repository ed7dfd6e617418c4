// An index as plain arrays. The caller owns them, and may save them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/calibration.h"
#include "core/reference.h"
#include "core/source.h"

namespace warpknn {

constexpr std::size_t kMaxDegree = 512;
/// The GPU sorts all edges at once, and counts them in 31 bits.
constexpr std::size_t kMaxEdges = (std::size_t{1} << 31) - 1;

/// Row-major values of either precision, as a source. A view.
class IndexRows final : public Source {
 public:
  IndexRows() = default;
  IndexRows(const float* values, Shape shape) : floats_(values), shape_(shape) {}
  IndexRows(const double* values, Shape shape) : doubles_(values), shape_(shape) {}

  Shape shape() const override { return shape_; }
  Layout layout() const override { return Layout::by_row; }
  const double* read(Run run, double* scratch) const override;
  RowMajor row_major() const override { return {floats_, doubles_}; }

  bool is_rounded() const override { return is_single(); }

  bool is_single() const { return floats_ != nullptr; }

 private:
  const float* floats_ = nullptr;
  const double* doubles_ = nullptr;
  Shape shape_;
};

/// A view. A removed row stays in the graph, to be walked through.
struct Index {
  Metric metric = Metric::euclidean;
  /// The user's values, never centred or normalised.
  IndexRows rows;
  SearchGraph graph;
  /// A byte for each row: 0 if it has been removed, or else 1. Null if none has.
  const std::uint8_t* live = nullptr;
  Calibration calibration;
  std::size_t intermediate_degree = 0;
  std::uint64_t seed = 0;

  /// Counts them.
  std::size_t live_rows() const;
};

/// Throws FormatError unless every number in the index is one that a kernel can trust. The caller
/// has checked that the arrays are as long as the shape and the degree say. The rows' values are
/// checked as they are loaded.
void validate(const Index& index, Workers& workers);

}  // namespace warpknn
