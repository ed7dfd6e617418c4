// Sets of rows, held as ascending vectors.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <vector>

#include "core/base/loops.h"
#include "core/base/types.h"

namespace warpknn {

inline std::vector<Row> joined(const std::vector<Row>& first, const std::vector<Row>& second) {
  std::vector<Row> rows;
  std::set_union(first.begin(), first.end(), second.begin(), second.end(),
                 std::back_inserter(rows));
  return rows;
}

inline std::vector<Row> without(const std::vector<Row>& rows, const std::vector<Row>& dropped) {
  std::vector<Row> kept;
  std::set_difference(rows.begin(), rows.end(), dropped.begin(), dropped.end(),
                      std::back_inserter(kept));
  return kept;
}

/// The first `most` of the rows below `count` whose byte of `mask` is not 0. A null mask allows
/// all.
inline std::vector<Row> allowed_rows(const std::uint8_t* mask, std::size_t count,
                                     std::size_t most = SIZE_MAX) {
  std::vector<Row> rows = count_up(std::min(count, most));
  if (mask == nullptr) return rows;
  std::size_t kept = 0;
  // A branch on the mask would often be mispredicted.
  for (Row row = 0; row < count && kept < most; ++row) {
    rows[kept] = row;
    kept += mask[row] != 0 ? 1 : 0;
  }
  rows.resize(kept);
  return rows;
}

}  // namespace warpknn
