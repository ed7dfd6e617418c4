#include "core/rows.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include "core/hash.h"

namespace warpknn {

void for_each_row(const Source& source, Workers& workers,
                  const std::function<void(std::size_t row, const double* values)>& visit) {
  const Shape shape = source.shape();
  const std::size_t block = std::max<std::size_t>((std::size_t{1} << 15) / shape.cols, 8);
  workers.for_each(ceil_div(shape.rows, block), [&](std::size_t item, unsigned /*worker*/) {
    const std::size_t first = item * block;
    const std::size_t count = std::min(block, shape.rows - first);
    std::vector<double> rows(count * shape.cols);
    if (source.layout() == Layout::by_row) {
      for (std::size_t i = 0; i < count; ++i) {
        visit(first + i, source.read({first + i, 0, shape.cols}, rows.data()));
      }
      return;
    }
    std::vector<double> scratch(count);
    for (std::size_t col = 0; col < shape.cols; ++col) {
      const double* values = source.read({col, first, count}, scratch.data());
      for (std::size_t i = 0; i < count; ++i) rows[i * shape.cols + col] = values[i];
    }
    for (std::size_t i = 0; i < count; ++i) visit(first + i, &rows[i * shape.cols]);
  });
}

std::vector<Row> count_up(std::size_t count) {
  std::vector<Row> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

std::uint64_t hash_row(const double* values, std::size_t cols, std::uint64_t seed) {
  std::uint64_t hash = 0;
  for (std::size_t col = 0; col < cols; ++col) {
    const double value = values[col] + 0.0;
    std::uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof bits);
    hash += mix(bits ^ mix(seed, col), 0);
  }
  return hash;
}

}  // namespace warpknn
