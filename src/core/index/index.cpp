#include "core/index/index.h"

#include <algorithm>
#include <functional>

#include "core/base/errors.h"
#include "core/base/loops.h"
#include "core/index/optimise.h"

namespace warpknn {
namespace {

/// A calibration lasts until this share of the rows that it measured has been added or removed.
constexpr double kStaleShare = 0.02;

void require(bool holds, const char* fault) {
  if (!holds) throw FormatError(fault);
}

}  // namespace

std::vector<Row> Index::live_numbers() const {
  std::vector<Row> numbers;
  numbers.reserve(live_rows());
  auto next_removed = removed.begin();
  for (Row row = 0; row < rows.shape().rows; ++row) {
    if (next_removed != removed.end() && *next_removed == row) {
      ++next_removed;
    } else {
      numbers.push_back(row);
    }
  }
  return numbers;
}

Index Index::linked() const {
  Index part = *this;
  part.rows = rows.first(linked_rows());
  part.unlinked_rows = 0;
  part.removed.erase(std::lower_bound(part.removed.begin(), part.removed.end(), linked_rows()),
                     part.removed.end());
  return part;
}

void Index::count_changes(std::size_t count) {
  changed_rows += count;
  if (static_cast<double>(changed_rows) <= kStaleShare * static_cast<double>(calibration.rows))
    return;
  calibration = {};
  changed_rows = 0;
}

void validate(const Index& index, Workers& workers) {
  const Shape shape = index.rows.shape();
  const std::size_t degree = index.graph.edges.width;
  require(shape.rows >= 1 && shape.rows <= kMaxRows && shape.cols >= 1 && shape.cols <= kMaxCols,
          "Its shape is impossible.");
  require(degree >= 1 && degree <= kMaxDegree && degree <= index.intermediate_degree &&
              index.intermediate_degree <= kMaxIntermediateDegree &&
              shape.rows * degree <= kMaxEdges,
          "Its degree is impossible.");
  require(index.rows.is_well_formed(workers),
          "Its sparse rows have columns out of order or range.");

  require(index.unlinked_rows < shape.rows, "Its graph has no rows.");
  const std::size_t linked = index.linked_rows();
  const auto is_linked = [&](Row row) { return row < linked; };
  const std::vector<Row>& entries = index.graph.entries;
  require(!entries.empty() && entries.size() <= linked &&
              std::all_of(entries.begin(), entries.end(), is_linked),
          "Its entry points are not rows of it.");

  const std::vector<Row>& removed = index.removed;
  require((removed.empty() || removed.back() < shape.rows) &&
              std::adjacent_find(removed.begin(), removed.end(), std::greater_equal<>()) ==
                  removed.end(),
          "Its record of removed rows is unreadable.");

  for_each_chunk({linked, 4096}, workers, [&](Row first, Row end, unsigned /*worker*/) {
    require(std::all_of(index.graph.edges[first], index.graph.edges[end], is_linked),
            "Its graph has an edge to a row that it does not hold.");
  });

  require(index.calibration.is_valid() && index.calibration.rows <= shape.rows,
          "Its calibration is unreadable.");
}

}  // namespace warpknn
