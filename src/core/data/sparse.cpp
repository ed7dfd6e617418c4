#include "core/data/sparse.h"

#include <atomic>
#include <functional>
#include <numeric>
#include <utility>

namespace warpknn {

SparseSource::SparseSource(Compressed lines, Shape shape, Layout layout)
    : lines_(std::move(lines)), shape_(shape), layout_(layout) {}

const double* SparseSource::read(Run run, double* scratch) const {
  std::fill_n(scratch, run.count, 0.0);
  const std::size_t end = lines_.starts[run.line + 1];
  const std::size_t stop = run.first + run.count;
  for (std::size_t i = lines_.seek(run.line, run.first); i < end && lines_.places[i] < stop; ++i)
    scratch[lines_.places[i] - run.first] = lines_.value(i);
  return scratch;
}

void SparseSource::nonzeros(Run run, std::vector<Nonzero>& out) const {
  const std::size_t first = lines_.seek(run.line, run.first);
  const std::size_t stop = run.first + run.count;
  const std::size_t end =
      stop == line_length() ? lines_.starts[run.line + 1] : lines_.seek(run.line, stop);
  out.resize(end - first);
  for (std::size_t i = first; i < end; ++i) out[i - first] = {lines_.places[i], lines_.value(i)};
}

RowView SparseSource::row_view(std::size_t row) const {
  const std::size_t first = lines_.starts[row];
  return {lines_.floats != nullptr ? lines_.floats + first : nullptr,
          lines_.doubles != nullptr ? lines_.doubles + first : nullptr,
          lines_.starts[row + 1] - first, lines_.places + first};
}

bool SparseSource::is_well_formed(Workers& workers) const {
  constexpr std::size_t kChunkEntries = std::size_t{1} << 20;
  const std::size_t length = line_length();
  const std::size_t step =
      std::max<std::size_t>(kChunkEntries * lines() / (lines_.starts.back() + 1), 1);
  std::atomic<bool> sound{true};
  for_each_chunk({lines(), step}, workers, [&](std::size_t first, std::size_t end, unsigned) {
    for (std::size_t line = first; line < end; ++line) {
      if (!has_ordered_places(row_view(line), length)) sound = false;
    }
  });
  return sound;
}

bool has_ordered_places(RowView line, std::size_t length) {
  const std::uint32_t* const end = line.places + line.count;
  return line.count == 0 ||
         (end[-1] < length && std::adjacent_find(line.places, end, std::greater_equal<>()) == end);
}

std::optional<std::size_t> mean_nonzeros(const Source& source) {
  if (!source.is_sparse()) return std::nullopt;
  std::size_t total = 0;
  for (std::size_t line = 0; line < source.lines(); ++line) total += source.most_nonzeros(line);
  return ceil_div(total, std::max<std::size_t>(source.shape().rows, 1));
}

std::size_t visited_rows(const Source& source) {
  constexpr std::size_t kUsualRows = 1024;
  const std::size_t cols = source.shape().cols;
  if (!source.is_sparse()) return std::min(kUsualRows, ceil_div(1 << 24, cols));
  if (source.layout() == Layout::by_row) return kUsualRows;
  // The rows are looked for in every column, so they must store about one value for each.
  return std::max(kUsualRows, cols / std::max<std::size_t>(*mean_nonzeros(source), 1));
}

RowCensus count_nonzeros(const Source& source, Workers& workers) {
  std::vector<std::size_t> starts(source.shape().rows + 1);
  std::atomic<bool> lossy{false};
  for_each_nonzero(source, workers, [&](Row row, std::uint32_t /*col*/, double value) {
    ++starts[row + 1];
    if (static_cast<float>(value) != value && !lossy.load(std::memory_order_relaxed)) lossy = true;
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  return {std::move(starts), lossy ? ValueType::float64 : ValueType::float32};
}

SparseCopy::SparseCopy(const Source& source, Workers& workers) {
  RowCensus census = count_nonzeros(source, workers);
  const std::size_t count = census.starts.back();
  Compressed lines{std::move(census.starts), places_.reserve(count)};
  if (census.type == ValueType::float32) {
    lines.floats = floats_.reserve(count);
    compress_rows(source, lines.starts, places_.data(), floats_.data(), workers);
  } else {
    lines.doubles = doubles_.reserve(count);
    compress_rows(source, lines.starts, places_.data(), doubles_.data(), workers);
  }
  rows_.emplace(std::move(lines), source.shape(), Layout::by_row);
}

}  // namespace warpknn
