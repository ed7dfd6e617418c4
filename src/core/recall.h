// The recall of the current lists, measured on rows that were solved exactly.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/exact.h"

namespace warpknn {

struct Recall {
  double mean = 0;
  double error = 0;  ///< the standard error of the mean; 0 if every row was sampled
};

class RecallSample {
 public:
  /// Draws up to `size` rows and solves them, which overwrites their answers.
  RecallSample(Problem& problem, std::size_t size, std::uint64_t seed);

  /// The recall of the graph that the first `depth` entries of each list would give now. A hit is
  /// a distance within a relative 1e-6 of the last true one. A row whose list is unusable counts
  /// as perfect, since the route finishes it exactly. Overwrites the sampled rows' answers.
  Recall measure(std::size_t depth) const;

  std::size_t size() const { return rows_.size(); }

 private:
  Problem* problem_;
  std::vector<Row> rows_;
  std::vector<double> limits_;  ///< the last true distance of each row
};

}  // namespace warpknn
