// What kernels see of a data set. See core/metric/scaling.h for the three forms of a row.
#pragma once

#include <cuda_fp16.h>

#include <cstddef>
#include <cstdint>

#include "core/base/neighbours.h"
#include "core/metric/error_bounds.h"
#include "core/metric/scaling.h"

namespace warpknn::cuda {

template <typename T>
struct StoredRow {
  const T* values;
  RowMap map;

  __device__ double mapped(std::uint32_t col) const { return map(values[col]); }
};

/// The user's values, row-major, in the source's order.
template <typename T>
struct StoredRows {
  using Value = T;

  T* values;
  RowMap* maps;
  std::uint32_t cols;

  __device__ StoredRow<T> operator[](Row row) const { return {row_values(row), maps[row]}; }
  __device__ T* row_values(Row row) const { return values + std::size_t{row} * cols; }
};

/// Stored rows, and the source row at each position.
template <typename T>
struct OrderedRows {
  using Value = T;

  StoredRows<T> stored;
  const Row* source_rows;
};

/// Half-precision rows, padded with zeros to whole panels.
struct ReducedRows {
  __half* values;
  /// -|row|^2 / 2, from which a row's products start. Entry `rows` is minus infinity, and stands
  /// in for the rows past the end of a tile. So is the entry of a row that a search may not return.
  float* bias;
  Row rows;
  std::uint32_t cols;
  std::uint32_t stride;
  /// In which these rows are scored as targets. Always l2 for centres.
  Norm norm = Norm::l2;

  __device__ bool allows(Row row) const { return bias[row] != -INFINITY; }
  /// How far a `team_gap` of these rows can be from the truth, as a factor on its root.
  __device__ float gap_slack() const { return 1 + static_cast<float>(stride) * 0x1p-23F; }
  __device__ __half* row(Row row) const { return values + std::size_t{row} * stride; }
};

/// Sorted, with `Key::none()` in the empty slots.
template <typename Key>
using Lists = ListView<Key>;

/// Every target at or under a query's ceiling, and perhaps a few just above, in any order. The same
/// scan always catches the same pairs. Each array is by the query's slot.
struct RangeCandidate {
  /// Raised by one for each target.
  std::uint32_t* counts = nullptr;
  /// If `targets` is set, a query's are written there from its start on.
  const std::size_t* starts = nullptr;
  Row* targets = nullptr;
};

/// What the scanner compares, and where it leaves the result.
struct Scan {
  ReducedRows queries;
  /// A query skips itself if these are the same rows.
  ReducedRows targets;
  /// The query in each slot.
  const Row* query_rows = nullptr;
  /// Sorted already. Afterwards each holds the lowest of its old entries and its query's targets.
  Lists<Candidate> lists;
  /// If given, the number of each slot's list. Otherwise its task says.
  const Row* slot_lists = nullptr;
  /// If tasks may share a list: a zero for each list, which is zero again afterwards.
  std::uint32_t* locks = nullptr;
  /// If given, a target that scores above its query's ceiling may be left out. They are numbered
  /// as in `slot_lists`, and without those by slot.
  const float* ceilings = nullptr;
  /// If its counts are set, this takes the place of `lists`.
  RangeCandidate caught{};
};

/// Sums what rounding does to the values of a row.
struct RoundingSums {
  double squared = 0;
  double lost = 0;

  __device__ __half round(double exact) {
    // Only a query can lie outside the range of half precision.
    constexpr double kGreatestHalf = 65504;
    const __half half = __double2half(fmin(fmax(exact, -kGreatestHalf), kGreatestHalf));
    const double rounded = __half2float(half);
    squared += rounded * rounded;
    lost += (exact - rounded) * (exact - rounded);
    return half;
  }

  /// The second term of the residual covers the rounding of `exact` itself.
  __device__ RowNorm norm() const {
    return {static_cast<float>(squared),
            __double2float_ru(sqrt(lost) * ErrorModel::kSlack + sqrt(squared) * 0x1p-50)};
  }
};

}  // namespace warpknn::cuda
