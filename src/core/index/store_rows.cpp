#include "core/index/store_rows.h"

#include <algorithm>
#include <atomic>
#include <cfloat>
#include <cmath>
#include <numeric>
#include <optional>
#include <type_traits>
#include <utility>

#include "core/base/errors.h"
#include "core/base/loops.h"
#include "core/data/convert.h"
#include "core/data/rows.h"

namespace warpknn {
namespace {

/// A row whose largest value is below this loses digits, in float, to underflow.
constexpr double kLeastFloatRow = 1e-30;

/// Where each row's values start among those of all rows, and then their total. Empty for dense
/// rows.
using Starts = std::vector<std::size_t>;

/// The starts of an index's rows, counting its removed rows as blank.
Starts starts_of(const Index& index) {
  if (!index.rows.is_sparse()) return {};
  Starts starts(index.rows.shape().rows + 1);
  for (const Row row : index.live_numbers()) starts[row + 1] = index.rows.most_nonzeros(row);
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  return starts;
}

/// Allocates and fills new blocks, whose values are of type T.
template <typename T>
class BlockWriter {
 public:
  /// Allocates the blocks with these numbers. `starts` must outlive this.
  BlockWriter(const BlockLayout& layout, const Starts& starts, std::vector<std::size_t> numbers,
              IndexStorage& storage)
      : layout_(layout), starts_(starts), numbers_(std::move(numbers)), blocks_(layout.blocks()) {
    std::vector<BlockSize> sizes;
    for (const std::size_t number : numbers_) {
      const Range rows = layout_.rows_of(number);
      sizes.push_back({number, start(rows.end) - start(rows.begin)});
    }
    const std::vector<NewBlock> allocated = storage.blocks(layout_, sizes);
    for (std::size_t i = 0; i < numbers_.size(); ++i) {
      blocks_[numbers_[i]] = allocated[i];
      if (layout_.sparse) write_counts(numbers_[i]);
    }
  }

  /// Copies the rows of `old` that fall in the allocated blocks.
  void copy(const Index& old, Workers& workers) const {
    workers.for_each(numbers_.size(), [&](std::size_t i, unsigned /*worker*/) {
      const Range rows = layout_.rows_of(numbers_[i]);
      auto next_removed = std::lower_bound(old.removed.begin(), old.removed.end(), rows.begin);
      for (Row row = rows.begin; row < rows.end && row < old.rows.shape().rows; ++row) {
        if (next_removed != old.removed.end() && *next_removed == row) {
          std::fill_n(values(row), start(row + 1) - start(row), T{0});
          ++next_removed;
        } else {
          copy_row(old.rows.row_view(row), row);
        }
      }
    });
  }

  /// Writes `data` as the last rows. Returns false if T has changed a value.
  bool write(const Source& data, Workers& workers) const {
    const Shape shape = data.shape();
    const std::size_t first = layout_.shape.rows - shape.rows;
    std::atomic<bool> lossless{true};
    const auto note = [&](bool kept) {
      if (!kept && lossless) lossless = false;
    };
    if (layout_.sparse) {
      std::vector<std::uint32_t> written(shape.rows);
      for_each_nonzero(data, workers, [&](Row row, std::uint32_t col, double value) {
        const std::uint32_t entry = written[row]++;
        columns(first + row)[entry] = col;
        values(first + row)[entry] = static_cast<T>(value);
        note(static_cast<T>(value) == value);
      });
      return lossless;
    }
    for_each_row(data, workers, [&](std::size_t row, const double* from) {
      if constexpr (std::is_same_v<T, float>) {
        note(narrow(from, values(first + row), shape.cols));
      } else {
        std::copy_n(from, shape.cols, values(first + row));
      }
    });
    return lossless;
  }

  /// The allocated blocks, after as many of `old`'s as come before them.
  IndexRows rows(const IndexRows& old) const {
    std::vector<RowBlock> blocks;
    for (std::size_t number = 0; number < numbers_.front(); ++number)
      blocks.push_back(old.blocks()[number]);
    for (const std::size_t number : numbers_)
      blocks.push_back({blocks_[number].values, blocks_[number].counts, blocks_[number].columns});
    return {layout_, std::move(blocks)};
  }

 private:
  std::size_t start(std::size_t row) const {
    return layout_.sparse ? starts_[row] : row * layout_.shape.cols;
  }

  Row block_of(Row row) const { return row / static_cast<Row>(layout_.block_rows); }
  std::size_t offset(Row row) const {
    return start(row) - start(block_of(row) * layout_.block_rows);
  }
  T* values(Row row) const { return static_cast<T*>(blocks_[block_of(row)].values) + offset(row); }
  std::uint32_t* columns(Row row) const { return blocks_[block_of(row)].columns + offset(row); }

  void write_counts(std::size_t number) const {
    const Range rows = layout_.rows_of(number);
    for (Row row = rows.begin; row < rows.end; ++row)
      blocks_[number].counts[row - rows.begin] = starts_[row + 1] - starts_[row];
  }

  void copy_row(RowView from, Row row) const {
    if (from.floats != nullptr) std::copy_n(from.floats, from.count, values(row));
    if (from.doubles != nullptr) std::copy_n(from.doubles, from.count, values(row));
    if (layout_.sparse) std::copy_n(from.places, from.count, columns(row));
  }

  BlockLayout layout_;
  const Starts& starts_;
  std::vector<std::size_t> numbers_;
  std::vector<NewBlock> blocks_;
};

/// Throws InputError for the first row that is finite, but outside the range of float.
void require_float_range(const Source& data, Workers& workers) {
  std::vector<double> largest(data.shape().rows);
  for_each_nonzero(data, workers, [&](Row row, std::uint32_t /*col*/, double value) {
    largest[row] = std::max(largest[row], std::abs(value));
  });
  const auto found = std::find_if(largest.begin(), largest.end(), [](double value) {
    return value != 0 && !std::isinf(value) && (value < kLeastFloatRow || value > FLT_MAX);
  });
  if (found == largest.end()) return;
  throw InputError(bad_row(found - largest.begin(),
                           "too large or too small for single precision, which holds rows from "
                           "1e-30 to 3.4e38."),
                   Cause::beyond_float);
}

/// Stores the rows of `old`, which may have none, and then the call's. Returns nothing if T would
/// change a value under automatic precision.
template <typename T>
std::optional<IndexRows> write_as(const Index& old, const Starts& starts, const IndexCall& call) {
  BlockLayout layout;
  layout.shape = {old.rows.shape().rows + call.data.shape().rows, call.data.shape().cols};
  layout.type = std::is_same_v<T, float> ? ValueType::float32 : ValueType::float64;
  layout.sparse = !starts.empty();
  layout.rounded = old.precision == Precision::single;
  const bool shares = old.rows.shape().rows > 0 && old.rows.type() == layout.type;
  const std::size_t values = layout.sparse ? starts.back() : layout.shape.rows * layout.shape.cols;
  layout.block_rows =
      shares ? old.rows.block_layout().block_rows : choose_block_rows(layout, values);
  const std::size_t shared = shares ? old.rows.shape().rows / layout.block_rows : 0;
  std::vector<std::size_t> numbers(layout.blocks() - shared);
  std::iota(numbers.begin(), numbers.end(), shared);

  const BlockWriter<T> writer(layout, starts, std::move(numbers), call.storage);
  if (!writer.write(call.data, call.workers) && layout.type == ValueType::float32) {
    if (!layout.rounded) return std::nullopt;
    require_float_range(call.data, call.workers);
  }
  writer.copy(old, call.workers);
  return writer.rows(old.rows);
}

/// The same, in the type that the precision calls for. `starts` are those of the old rows.
IndexRows write_rows(const Index& old, Starts starts, const IndexCall& call) {
  if (!starts.empty()) {
    const Starts added = count_nonzeros(call.data, call.workers).starts;
    const std::size_t kept = starts.back();
    for (std::size_t row = 1; row < added.size(); ++row) starts.push_back(kept + added[row]);
  }
  // A sample rules out floats for most data that needs doubles, before any block is written.
  const auto may_fit_floats = [&] {
    return (old.rows.shape().rows == 0 || old.rows.type() == ValueType::float32) &&
           sample_statistics(call.data, Metric::euclidean, call.workers).type == ValueType::float32;
  };
  if (old.precision == Precision::single ||
      (old.precision == Precision::automatic && may_fit_floats())) {
    if (const auto rows = write_as<float>(old, starts, call)) return *rows;
  }
  return write_as<double>(old, starts, call).value();
}

}  // namespace

IndexRows store_rows(Precision precision, const IndexCall& call) {
  Index none;
  none.precision = precision;
  return write_rows(none, call.data.is_sparse() ? Starts{0} : Starts{}, call);
}

IndexRows append_rows(const Index& old, const IndexCall& call) {
  IndexRows rows = write_rows(old, starts_of(old), call);
  std::vector<Row> added = count_up(call.data.shape().rows, old.rows.shape().rows);
  // This throws for a bad row as loading would, but numbers it among the added rows alone.
  const IndexRows checked = rows.subset(std::move(added));
  SampleStatistics stats = sample_statistics(checked, old.metric, call.workers);
  scan_statistics(checked, stats, call.workers);
  return rows;
}

void rewrite_blocks(const Index& index, const std::vector<std::size_t>& numbers,
                    IndexStorage& storage, Workers& workers) {
  const BlockLayout& layout = index.rows.block_layout();
  const Starts starts = starts_of(index);
  if (layout.type == ValueType::float32) {
    BlockWriter<float>(layout, starts, numbers, storage).copy(index, workers);
  } else {
    BlockWriter<double>(layout, starts, numbers, storage).copy(index, workers);
  }
}

}  // namespace warpknn
