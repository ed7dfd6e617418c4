#include "core/data/row_blocks.h"

#include <atomic>
#include <numeric>
#include <utility>

#include "core/data/convert.h"

namespace warpknn {
namespace {

constexpr std::size_t kBlockBytes = std::size_t{1} << 20;
/// Vector loads read past the end of a row, so the CPU back end copies the last rows of each block.
/// To keep those a small share, a block has at least this many rows, however wide they are.
constexpr std::size_t kLeastBlockRows = 16;

BlockLayout one_block(Shape shape, ValueType type) {
  return {shape, std::max<std::size_t>(shape.rows, 1), type};
}

SparseSource as_sparse(const BlockLayout& layout, std::size_t number, RowBlock block) {
  const std::size_t rows = layout.rows_of(number).size();
  Compressed lines{std::vector<std::size_t>(rows + 1), block.columns};
  for (std::size_t row = 0; row < rows; ++row)
    lines.starts[row + 1] = lines.starts[row] + block.counts[row];
  if (layout.type == ValueType::float32) {
    lines.floats = static_cast<const float*>(block.values);
  } else {
    lines.doubles = static_cast<const double*>(block.values);
  }
  return {std::move(lines), {rows, layout.shape.cols}, Layout::by_row};
}

}  // namespace

std::vector<std::size_t> BlockLayout::all_blocks() const {
  std::vector<std::size_t> numbers(blocks());
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

std::size_t choose_block_rows(const BlockLayout& layout, std::size_t values) {
  const std::size_t index_bytes = layout.sparse ? sizeof(std::uint32_t) : 0;
  const std::size_t row_bytes =
      ceil_div(values * (size_of(layout.type) + index_bytes), layout.shape.rows) + index_bytes;
  return std::max(kBlockBytes / row_bytes, kLeastBlockRows);
}

IndexRows::IndexRows(const float* values, Shape shape)
    : IndexRows(one_block(shape, ValueType::float32), {RowBlock{values}}) {}

IndexRows::IndexRows(const double* values, Shape shape)
    : IndexRows(one_block(shape, ValueType::float64), {RowBlock{values}}) {}

IndexRows::IndexRows(const BlockLayout& layout, std::vector<RowBlock> blocks)
    : layout_(layout), shape_(layout.shape) {
  std::vector<SparseSource> sparse;
  for (std::size_t number = 0; layout.sparse && number < blocks.size(); ++number)
    sparse.push_back(as_sparse(layout, number, blocks[number]));
  blocks_ = std::make_shared<Blocks>(Blocks{std::move(blocks), std::move(sparse)});
}

IndexRows IndexRows::subset(std::vector<Row> numbers) const {
  IndexRows some = *this;
  some.shape_.rows = numbers.size();
  if (numbers_) {
    for (Row& row : numbers) row = (*numbers_)[row];
  }
  some.numbers_ = std::make_shared<std::vector<Row>>(std::move(numbers));
  return some;
}

IndexRows IndexRows::first(std::size_t count) const {
  IndexRows some = *this;
  some.shape_.rows = count;
  return some;
}

IndexRows::Place IndexRows::place_of(std::size_t row) const {
  const Row number = numbers_ ? (*numbers_)[row] : static_cast<Row>(row);
  const auto block_rows = static_cast<Row>(layout_.block_rows);
  return {number / block_rows, number % block_rows};
}

RowView IndexRows::row_view(std::size_t row) const {
  const Place place = place_of(row);
  if (layout_.sparse) return blocks_->sparse[place.block].row_view(place.row);
  const void* values = blocks_->arrays[place.block].values;
  RowView view;
  if (type() == ValueType::float32) {
    view.floats = static_cast<const float*>(values) + place.row * shape_.cols;
  } else {
    view.doubles = static_cast<const double*>(values) + place.row * shape_.cols;
  }
  view.count = shape_.cols;
  view.following = (layout_.rows_of(place.block).size() - 1 - place.row) * shape_.cols;
  return view;
}

const double* IndexRows::read(Run run, double* scratch) const {
  if (layout_.sparse) {
    const Place place = place_of(run.line);
    return blocks_->sparse[place.block].read({place.row, run.first, run.count}, scratch);
  }
  const RowView view = row_view(run.line);
  if (type() == ValueType::float64) return view.doubles + run.first;
  widen(view.floats + run.first, scratch, run.count);
  return scratch;
}

void IndexRows::nonzeros(Run run, std::vector<Nonzero>& out) const {
  const Place place = place_of(run.line);
  blocks_->sparse[place.block].nonzeros({place.row, run.first, run.count}, out);
}

bool IndexRows::is_well_formed(Workers& workers) const {
  if (!layout_.sparse) return true;
  std::atomic<bool> sound{true};
  for_each_index(shape_.rows, workers, [&](std::size_t row) {
    if (!has_ordered_places(row_view(row), shape_.cols)) sound = false;
  });
  return sound;
}

}  // namespace warpknn
