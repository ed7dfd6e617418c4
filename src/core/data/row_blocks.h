// The rows of an index. They are held in blocks, so that a new version of the index copies only the
// blocks in which a row has changed, and shares the rest with the old one.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/data/sparse.h"

namespace warpknn {

/// How rows are divided among blocks, and the form of their values.
struct BlockLayout {
  Shape shape;
  /// The rows of every block but the last, which may have fewer. At least 1.
  std::size_t block_rows = 1;
  ValueType type = ValueType::float64;
  bool sparse = false;
  /// See `Source::is_rounded`.
  bool rounded = false;

  std::size_t blocks() const { return ceil_div(shape.rows, block_rows); }

  /// 0, 1, ..., `blocks()` - 1.
  std::vector<std::size_t> all_blocks() const;

  Range rows_of(std::size_t block) const {
    return {static_cast<Row>(block * block_rows),
            static_cast<Row>(std::min((block + 1) * block_rows, shape.rows))};
  }
};

/// The `block_rows` that makes blocks of about a megabyte, if the rows store `values` in all.
std::size_t choose_block_rows(const BlockLayout& layout, std::size_t values);

/// A view of the arrays of one block.
struct RowBlock {
  /// One row after another.
  const void* values = nullptr;
  /// Only for sparse rows: how many values each row stores, and the column of each value.
  const std::uint32_t* counts = nullptr;
  const std::uint32_t* columns = nullptr;
};

/// Rows of either precision, dense or sparse, as a source. A view, which is cheap to copy.
class IndexRows final : public Source {
 public:
  IndexRows() = default;

  /// Dense rows in one array.
  IndexRows(const float* values, Shape shape);
  IndexRows(const double* values, Shape shape);

  /// Reads the `counts` of sparse blocks, and trusts their other arrays to be as long as those say.
  IndexRows(const BlockLayout& layout, std::vector<RowBlock> blocks);

  /// A view of the rows with these ascending numbers.
  IndexRows subset(std::vector<Row> numbers) const;

  /// A view of the first `count` rows.
  IndexRows first(std::size_t count) const;

  Shape shape() const override { return shape_; }
  Layout layout() const override { return Layout::by_row; }
  const double* read(Run run, double* scratch) const override;
  bool has_row_views() const override { return true; }
  RowView row_view(std::size_t row) const override;
  bool is_rounded() const override { return layout_.rounded; }

  bool is_sparse() const override { return layout_.sparse; }
  std::size_t most_nonzeros(std::size_t line) const override { return row_view(line).count; }
  void nonzeros(Run run, std::vector<Nonzero>& out) const override;

  ValueType type() const { return layout_.type; }

  /// The layout and the blocks of all the rows, even if this is a subset of them.
  const BlockLayout& block_layout() const { return layout_; }
  const std::vector<RowBlock>& blocks() const { return blocks_->arrays; }

  /// Whether the columns of each sparse row ascend and are in range, which other calls assume.
  bool is_well_formed(Workers& workers) const;

 private:
  struct Blocks {
    std::vector<RowBlock> arrays;
    /// Empty for dense rows.
    std::vector<SparseSource> sparse;
  };

  /// A block's number, and a row's number within it.
  struct Place {
    Row block;
    Row row;
  };
  Place place_of(std::size_t row) const;

  BlockLayout layout_;
  Shape shape_;
  std::shared_ptr<const Blocks> blocks_;
  /// Null unless this is a subset.
  std::shared_ptr<const std::vector<Row>> numbers_;
};

}  // namespace warpknn
