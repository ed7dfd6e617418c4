#include "glue/index_upgrade.h"

#include <cmath>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "glue/fields.h"
#include "glue/index.h"

namespace warpknn::r::format1 {
namespace {

IndexRows read_rows(SEXP list, const BlockLayout& layout) {
  const SEXP values = find_field(list, "values");
  const auto* counts = elements<std::uint32_t>(find_field(list, "counts"));
  const auto* columns = elements<std::uint32_t>(find_field(list, "columns"));
  const std::size_t size = size_of(layout.type);
  const auto values_in = [&](Range rows) {
    if (!layout.sparse) return rows.size() * layout.shape.cols;
    return std::accumulate(counts + rows.begin, counts + rows.end, std::size_t{0});
  };
  require_field(values_in({0, static_cast<Row>(layout.shape.rows)}) == length_of(values), "counts");

  std::vector<RowBlock> blocks(layout.blocks());
  std::size_t first = 0;
  for (std::size_t number = 0; number < blocks.size(); ++number) {
    const Range rows = layout.rows_of(number);
    blocks[number].values = elements<char>(values) + first * size;
    if (layout.sparse) {
      blocks[number].counts = counts + rows.begin;
      blocks[number].columns = columns + first;
    }
    first += values_in(rows);
  }
  return {layout, std::move(blocks)};
}

}  // namespace

BlockLayout layout(SEXP list, Shape shape) {
  BlockLayout result{shape};
  result.type = value_type_of(find_field(list, "values"));
  result.sparse = length_of(optional_vector(list, "counts", INTSXP, shape.rows)) > 0;
  const std::size_t columns = length_of(typed_field(list, "columns", INTSXP));
  require_field(result.sparse || columns == 0, "counts");
  const std::size_t values = result.sparse ? columns : shape.rows * shape.cols;
  sized_field(list, "values", r_type_of(result.type), values);
  typed_field(list, "entries", INTSXP);
  optional_vector(list, "live", RAWSXP, shape.rows);
  result.block_rows = choose_block_rows(result, values);
  return result;
}

void read_contents(SEXP list, const BlockLayout& layout, Index& index) {
  index.rows = read_rows(list, layout);
  index.graph.entries = copy_elements<Row>(find_field(list, "entries"));
  const std::vector<std::uint8_t> live = copy_elements<std::uint8_t>(find_field(list, "live"));
  for (Row row = 0; row < live.size(); ++row) {
    require_field(live[row] <= 1, "live");
    if (live[row] == 0) index.removed.push_back(row);
  }
}

void check_values(const IndexRows& rows, Workers& workers) {
  for_each_index(rows.shape().rows, workers, [&](std::size_t row) {
    const RowView view = rows.row_view(row);
    bool finite = true;
    for (std::size_t i = 0; i < view.count; ++i) finite &= std::isfinite(view.value(i));
    require_field(finite, "values");
  });
}

}  // namespace warpknn::r::format1
