// The small types and limits that every layer shares. A *row* is one observation, and a *column* is
// one of its variables. Kernels may include this header.
#pragma once

#include <cstddef>
#include <cstdint>

// Marks a function that kernels call too, so that both back ends share one definition.
#ifdef __CUDACC__
#define WARPKNN_SHARED __host__ __device__
#else
#define WARPKNN_SHARED
#endif

namespace warpknn {

/// A 0-based row number, or a row's position in IVF order, where rows are sorted by IVF list.
using Row = std::uint32_t;

/// A Candidate (core/base/neighbours.h) packs a row and a flag into 31 bits.
constexpr std::size_t kMaxRows = (std::size_t{1} << 30) - 1;

/// Kernels count columns, padding included, in 32 bits.
constexpr std::size_t kMaxCols = std::size_t{1} << 30;

/// Back ends never meet the inner product: core/metric/mips_transform.h turns it into a Euclidean
/// distance.
enum class Metric { euclidean, cosine, correlation, inner_product, manhattan, hamming };

/// Whether the metric gives each row unit length first.
WARPKNN_SHARED constexpr bool is_angular(Metric metric) {
  return metric == Metric::cosine || metric == Metric::correlation;
}

/// How the differences between two rows make a distance: l2 is the root of the sum of their
/// squares, l1 the sum of their magnitudes, and l0 the number that are not zero. In every norm, a
/// score and anything that is called *squared* is the square of that distance.
enum class Norm { l2, l1, l0 };

WARPKNN_SHARED constexpr Norm norm_of(Metric metric) {
  if (metric == Metric::manhattan) return Norm::l1;
  return metric == Metric::hamming ? Norm::l0 : Norm::l2;
}

/// The squared distance, from the sum over all columns.
template <typename T>
WARPKNN_SHARED constexpr T squared_from_sum(Norm norm, T sum) {
  return norm == Norm::l2 ? sum : sum * sum;
}

/// The type in which the user's values are stored.
enum class ValueType { float32, float64 };

constexpr std::size_t size_of(ValueType type) { return type == ValueType::float32 ? 4 : 8; }

struct Shape {
  std::size_t rows = 0;
  std::size_t cols = 0;
};

/// The half-open interval [begin, end).
struct Range {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;

  WARPKNN_SHARED constexpr std::uint32_t size() const { return end - begin; }
};

/// A view of lists of equal length that lie one after another. `view[i]` points to list i.
template <typename Key>
struct ListView {
  Key* entries = nullptr;
  std::uint32_t width = 0;

  WARPKNN_SHARED Key* operator[](std::size_t list) const { return entries + list * width; }
  WARPKNN_SHARED Key last(std::size_t list) const { return (*this)[list][width - 1]; }
};

WARPKNN_SHARED constexpr std::size_t ceil_div(std::size_t count, std::size_t step) {
  return (count + step - 1) / step;
}

WARPKNN_SHARED constexpr std::size_t round_up(std::size_t count, std::size_t step) {
  return ceil_div(count, step) * step;
}

}  // namespace warpknn
