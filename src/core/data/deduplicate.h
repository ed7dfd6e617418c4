// Keeps the surplus copies of a row (core/data/copies.h) out of the search for a graph, and answers
// them afterwards from their group. A group keeps its first `GraphOutput::others() + 1` rows.
#pragma once

#include <optional>
#include <vector>

#include "core/base/neighbours.h"
#include "core/base/workers.h"
#include "core/data/subset.h"

namespace warpknn {

/// A source without its surplus rows.
class WithoutCopies {
 public:
  /// `source` must outlive this.
  WithoutCopies(const Source& source, GraphOutput output, Workers& workers);

  const Source& source() const { return *kept_; }

  /// Turns the graph of `source()`, which fills the front of the output, into the whole graph.
  void expand(Progress& progress) const;

 private:
  static constexpr Row kKept = ~Row{0};

  GraphOutput output_;
  std::optional<RowSubset> kept_;
  /// Every row, with identical ones side by side and ascending.
  std::vector<Row> grouped_;
  /// For each row: kKept, or where its group starts in `grouped_`.
  std::vector<Row> group_;
};

}  // namespace warpknn
