#include "core/data/rows.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include "core/base/loops.h"
#include "core/base/random.h"
#include "core/data/sparse.h"

namespace warpknn {
namespace {

/// For a sparse source that is stored by column. It searches each column once for a whole band of
/// rows, and makes each row dense only when it is visited.
void for_each_sparse_row(const Source& source, Workers& workers, const RowVisitor& visit) {
  constexpr std::size_t kBandValues = std::size_t{1} << 18;
  const Shape shape = source.shape();
  const std::size_t band =
      std::clamp<std::size_t>(kBandValues / (*mean_nonzeros(source) + 1), 1, kBand);
  for_each_chunk({shape.rows, band}, workers, [&](Row first, Row end, unsigned /*worker*/) {
    const Range range{first, end};
    std::vector<std::vector<Nonzero>> rows(range.size());
    visit_nonzeros(source, range, [&](Row row, std::uint32_t col, double value) {
      rows[row - range.begin].push_back({col, value});
    });
    std::vector<double> values(shape.cols);
    for (Row i = 0; i < range.size(); ++i) {
      for (const Nonzero& one : rows[i]) values[one.place] = one.value;
      visit(range.begin + i, values.data());
      for (const Nonzero& one : rows[i]) values[one.place] = 0;
    }
  });
}

}  // namespace

void transpose(const Source& source, const Band& band, ListView<double> out) {
  // This many columns fill a cache line of each row.
  constexpr std::size_t kStrip = 8;
  const std::size_t cols = source.shape().cols;
  const std::size_t span = band.offsets[band.count - 1] + 1;
  std::array<std::array<double, kBand>, 2 * kStrip> scratch;
  std::array<const double*, 2 * kStrip> lines;
  // A strip is read, and fetched into the cache, while the one before it is written.
  const auto read_strip = [&](std::size_t first) {
    for (std::size_t col = first; col < std::min(first + kStrip, cols); ++col) {
      const std::size_t j = col % lines.size();
      lines[j] = source.read({col, band.first, span}, scratch[j].data());
      if (span <= kStrip * band.count) prefetch(lines[j], span);
    }
  };
  read_strip(0);
  for (std::size_t first = 0; first < cols; first += kStrip) {
    read_strip(first + kStrip);
    const std::size_t width = std::min(kStrip, cols - first);
    const double* const* strip = &lines[first % lines.size()];
    for (Row i = 0; i < band.count; ++i) {
      for (std::size_t j = 0; j < width; ++j) out[i][first + j] = strip[j][band.offsets[i]];
    }
  }
}

void for_each_row(const Source& source, Workers& workers, const RowVisitor& visit) {
  if (source.is_sparse()) return for_each_sparse_row(source, workers, visit);
  const Shape shape = source.shape();
  // A block has enough rows to repay the jump to each column, and few enough to stay in the cache.
  const std::size_t share = std::max<std::size_t>(shape.rows / workers.size(), 32);
  const std::size_t block =
      std::clamp<std::size_t>(std::min((std::size_t{1} << 17) / shape.cols, share), 8, kBand);
  std::vector<std::vector<double>> buffers(workers.size());
  for_each_chunk({shape.rows, block}, workers, [&](Row first, Row end, unsigned worker) {
    Band band;
    band.first = first;
    band.count = end - first;
    std::vector<double>& rows = buffers[worker];
    if (source.layout() == Layout::by_row) {
      rows.resize(shape.cols);
      for (Row row = band.first; row < band.first + band.count; ++row)
        visit(row, source.row(row, rows.data()));
      return;
    }
    rows.resize(band.count * shape.cols);
    std::iota(band.offsets.begin(), band.offsets.end(), 0);
    transpose(source, band, {rows.data(), static_cast<std::uint32_t>(shape.cols)});
    for (Row i = 0; i < band.count; ++i) visit(band.first + i, &rows[i * shape.cols]);
  });
}

void gather_rows(const Source& source, const std::vector<Row>& rows, double* out,
                 Workers& workers) {
  const std::size_t cols = source.shape().cols;
  if (source.layout() == Layout::by_row) {
    const Chunks chunks{rows.size(), ceil_div(std::size_t{1} << 14, cols)};
    for_each_chunk(chunks, workers, [&](std::size_t first, std::size_t end, unsigned /*worker*/) {
      for (std::size_t i = first; i < end; ++i) {
        double* const to = out + i * cols;
        const double* values = source.row(rows[i], to);
        if (values != to) std::copy_n(values, cols, to);
      }
    });
    return;
  }
  // This many columns fill a cache line of each row.
  constexpr std::size_t kStrip = 8;
  const std::size_t strips = ceil_div(cols, kStrip);
  workers.for_each(strips * ceil_div(rows.size(), kBand), [&](std::size_t item, unsigned) {
    const std::size_t first_row = item / strips * kBand;
    const std::size_t first_col = item % strips * kStrip;
    for (std::size_t col = first_col; col < std::min(first_col + kStrip, cols); ++col) {
      for (std::size_t i = first_row; i < std::min(first_row + kBand, rows.size()); ++i)
        out[i * cols + col] = source.at(rows[i], col);
    }
  });
}

std::uint64_t hash_value(double value, std::size_t col, std::uint64_t seed) {
  if (value == 0) return 0;
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return mix(bits ^ mix(seed, col), 0);
}

}  // namespace warpknn
