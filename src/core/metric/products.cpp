// Comes before the includes, so that all that is inlined here is compiled alike.
#ifdef __clang__
#pragma clang fp contract(off)
#else
#pragma GCC optimize("fp-contract=off")
#endif

#include "core/metric/products.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "core/base/errors.h"
#include "core/base/loops.h"
#include "core/data/rows.h"
#include "core/data/subset.h"

namespace warpknn {
namespace {

using PartialSums = std::array<double, kPartialSums>;
/// Loops are written with vectors, since -O2 does not vectorise one of unknown length.
using DoublePair = double __attribute__((vector_size(16)));

/// The most rows of a column that are read at once.
constexpr std::size_t kSquaredRows = 1024;

double total_of(const PartialSums& sums) {
  return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
}

DoublePair pair_at(const double* values) {
  DoublePair pair;
  std::memcpy(&pair, values, sizeof pair);
  return pair;
}

/// Adds the square of each of `count` values to its sum, and prefetches as many from `next`.
void add_squares(const double* values, std::size_t count, double* sums, const double* next) {
  constexpr std::size_t kLineValues = 8;
  std::size_t i = 0;
  for (; i + kLineValues <= count; i += kLineValues) {
    __builtin_prefetch(next + i, 0, 2);
#pragma GCC unroll 4
    for (std::size_t j = 0; j < kLineValues; j += 2) {
      const DoublePair pair = pair_at(values + i + j);
      const DoublePair sum = pair_at(sums + i + j) + pair * pair;
      std::memcpy(sums + i + j, &sum, sizeof sum);
    }
  }
  for (; i < count; ++i) sums[i] += values[i] * values[i];
}

/// Writes the sums of squares of some rows of a source that is stored by column.
void square_by_column(const Source& source, Range rows, double* out) {
  const std::size_t cols = source.shape().cols;
  std::vector<double> sums(kPartialSums * std::size_t{rows.size()});
  std::array<std::array<double, kSquaredRows>, 2> scratch;
  const auto read = [&](std::size_t col) {
    return source.read({col, rows.begin, rows.size()}, scratch[col % 2].data());
  };
  const double* values = read(0);
  for (std::size_t col = 0; col < cols; ++col) {
    const double* const next = col + 1 < cols ? read(col + 1) : values;
    add_squares(values, rows.size(), &sums[col % kPartialSums * rows.size()], next);
    values = next;
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    PartialSums own;
    for (std::size_t part = 0; part < kPartialSums; ++part)
      own[part] = sums[part * rows.size() + i];
    out[i] = total_of(own);
  }
}

std::vector<double> lengths_by_row(const Source& source, Workers& workers) {
  std::vector<double> lengths(source.shape().rows);
  for_each_row(source, workers, [&](std::size_t row, const double* values) {
    lengths[row] = length_of(values, source.shape().cols);
  });
  return lengths;
}

std::vector<double> lengths_by_column(const Source& source, Workers& workers) {
  std::vector<double> lengths(source.shape().rows);
  const std::size_t step =
      std::min(round_up(lengths.size() / workers.size() / 8 + 1, 256), kSquaredRows);
  for_each_chunk({lengths.size(), step}, workers, [&](Row first, Row end, unsigned /*worker*/) {
    square_by_column(source, {first, end}, &lengths[first]);
  });
  std::vector<Row> unsafe;
  for (Row row = 0; row < lengths.size(); ++row) {
    if (safe_gain(lengths[row]) != 1) unsafe.push_back(row);
    lengths[row] = length_from(lengths[row], 1);
  }
  const RowSubset again(source, std::move(unsafe));
  const std::vector<double> corrected = lengths_by_row(again, workers);
  for (std::size_t i = 0; i < corrected.size(); ++i) lengths[again.rows()[i]] = corrected[i];
  return lengths;
}

double sparse_length(const std::vector<Nonzero>& row) {
  const auto squares = [&](double gain) {
    PartialSums sums{};
    for (const Nonzero& one : row)
      sums[one.place % kPartialSums] += (one.value * gain) * (one.value * gain);
    return total_of(sums);
  };
  const double gain = safe_gain(squares(1));
  return length_from(squares(gain), gain);
}

}  // namespace

double product_of(const double* x, const double* y, std::size_t cols) {
  std::array<DoublePair, kPartialSums / 2> pairs{};
  std::size_t col = 0;
  for (; col + kPartialSums <= cols; col += kPartialSums) {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < pairs.size(); ++i)
      pairs[i] += pair_at(x + col + 2 * i) * pair_at(y + col + 2 * i);
  }
  PartialSums sums = {pairs[0][0], pairs[0][1], pairs[1][0], pairs[1][1],
                      pairs[2][0], pairs[2][1], pairs[3][0], pairs[3][1]};
  for (; col < cols; ++col) sums[col % kPartialSums] += x[col] * y[col];
  return total_of(sums);
}

double product_of(const std::vector<Nonzero>& x, const std::vector<Nonzero>& y) {
  PartialSums sums{};
  auto next = x.begin();
  for (const Nonzero& one : y) {
    while (next != x.end() && next->place < one.place) ++next;
    if (next != x.end() && next->place == one.place)
      sums[one.place % kPartialSums] += next->value * one.value;
  }
  return total_of(sums);
}

double product_of(const double* x, const std::vector<Nonzero>& y) {
  PartialSums sums{};
  for (const Nonzero& one : y) sums[one.place % kPartialSums] += x[one.place] * one.value;
  return total_of(sums);
}

void reject_overflow(Row query) {
  throw InputError(bad_row(query, "too large: its inner products overflow. Rescale the data."));
}

double length_of(const double* row, std::size_t cols) {
  const double squares = product_of(row, row, cols);
  const double gain = safe_gain(squares);
  if (gain == 1) return length_from(squares, 1);
  std::vector<double> scaled(row, row + cols);
  for (double& value : scaled) value *= gain;
  return length_from(product_of(scaled.data(), scaled.data(), cols), gain);
}

std::vector<double> row_lengths(const Source& source, Workers& workers) {
  const bool by_row = source.layout() == Layout::by_row;
  if (!source.is_sparse() && !by_row) return lengths_by_column(source, workers);
  if (!source.is_sparse() || !by_row) return lengths_by_row(source, workers);
  std::vector<double> lengths(source.shape().rows);
  for_each_index(lengths.size(), workers, [&](std::size_t row) {
    std::vector<Nonzero> stored;
    source.nonzeros({row, 0, source.shape().cols}, stored);
    lengths[row] = sparse_length(stored);
  });
  return lengths;
}

}  // namespace warpknn
