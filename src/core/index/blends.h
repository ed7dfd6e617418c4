// Synthetic queries that lie between two rows of an index. Calibration (core/index/calibration.h)
// uses them, since real queries can be harder than the index's own rows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/data/source.h"

namespace warpknn {

/// Each row is a weighted sum of a random pair of another source's rows, and is computed when it is
/// read. An angular metric sums their directions. Hamming distance takes each column from one row
/// or the other, by the same weights. A blend is a valid query wherever the rows are.
class Blends final : public Source {
 public:
  struct Sample {
    std::size_t count = 0;
    std::uint64_t seed = 0;
    /// The weight of the second row, from -1 to 1. The first has the weight 1 - |weight|.
    double weight = 0.5;
  };

  /// `rows` is stored by row, has only values that `metric` accepts, and must outlive this.
  Blends(const Source& rows, Metric metric, Sample sample);

  Shape shape() const override { return {pairs_.size(), rows_.shape().cols}; }
  Layout layout() const override { return Layout::by_row; }
  const double* read(Run run, double* scratch) const override;
  bool is_sparse() const override { return rows_.is_sparse(); }
  std::size_t most_nonzeros(std::size_t line) const override;
  void nonzeros(Run run, std::vector<Nonzero>& out) const override;

 private:
  struct Pair {
    Row first = 0;
    Row second = 0;
    double first_weight = 0;
    double second_weight = 0;
  };

  void weigh_directions(std::size_t line);

  const Source& rows_;
  Metric metric_;
  std::vector<Pair> pairs_;
};

}  // namespace warpknn
