// Large groups of identical rows, which no filter can tell apart.
//
// Ties go to the lowest row, so only the first others() + 1 rows of a group can be anyone's
// neighbour. The rest are surplus: they are left out of the search and answered afterwards.
#pragma once

#include <cstddef>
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
