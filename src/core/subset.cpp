#include "core/subset.h"

#include <algorithm>
#include <array>

namespace warpknn {

const double* RowSubset::read(Run run, double* scratch) const {
  if (layout() == Layout::by_row)
    return source_.read({rows_[run.line], run.first, run.count}, scratch);
  const Row* rows = &rows_[run.first];
  const std::size_t end = rows[run.count - 1] + 1;
  if (end - rows[0] == run.count) return source_.read({run.line, rows[0], run.count}, scratch);
  std::array<double, 512> window;
  for (std::size_t i = 0; i < run.count;) {
    const std::size_t first = rows[i];
    const std::size_t count = std::min(window.size(), end - first);
    const double* values = source_.read({run.line, first, count}, window.data());
    for (; i < run.count && rows[i] < first + count; ++i) scratch[i] = values[rows[i] - first];
  }
  return scratch;
}

}  // namespace warpknn
