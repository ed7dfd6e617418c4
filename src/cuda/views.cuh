// The structs through which kernels see a data set. They own nothing, are passed by value, and
// point to device memory that their maker keeps alive. core/metric/scaling.h defines the stored,
// mapped and reduced-precision forms of a row.
//
// These words are used throughout cuda/:
// - A *source row* is a row's number in the user's data. Its *position* is its number once the rows
//   have been sorted by IVF list.
// - *Queries* are searched for among *targets*. In a kNN graph they are the same rows.
// - A *slot* is a query's place in the array of queries that one launch works on.
// - A *score* approximates a squared distance, and is computed from reduced rows.
// - A *candidate list* holds a query's lowest scores so far. Its *answer* holds the final
//   neighbours, with distances computed in double.
// - A query's *ceiling* is the highest score that a target it wants can have.
// - A *panel* is 64 consecutive columns of some reduced rows (see warp/tile.cuh).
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
  StoredRows<T> stored;
  const Row* source_rows;
};

/// Half-precision rows, padded with zeros to whole panels.
struct ReducedRows {
  __half* values;
  /// -|row|^2 / 2 for each row. A dot product with a target starts from the target's bias, so that
  /// a higher result means a nearer target. A bias of minus infinity hides a row from the search.
  /// There is one extra such entry, at index `rows`, for the padding at the end of a tile.
  float* bias;
  Row rows;
  std::uint32_t cols;
  std::uint32_t stride;
  /// The norm in which these rows are scored as targets. Always l2 for k-means centres.
  Norm norm = Norm::l2;

  __device__ bool allows(Row row) const { return bias[row] != -INFINITY; }
  /// The square root of a `team_pair_score` between such rows is within this factor of the true
  /// distance.
  __device__ float score_slack() const { return 1 + static_cast<float>(stride) * 0x1p-23F; }
  __device__ __half* row(Row row) const { return values + std::size_t{row} * stride; }
};

/// The queries and the targets of a scan, for kernels that compute distances in double. Q and T are
/// the types of their stored values.
template <typename Q, typename T>
struct SidesView {
  OrderedRows<Q> queries;
  OrderedRows<T> targets;
  ReducedRows reduced_queries;
  ReducedRows allowed;   ///< as `Sides::allowed`
  const RowNorm* norms;  ///< of the queries, by position
  Scaling scaling;
  ErrorModel error;
  bool is_graph;  ///< The queries are the targets, and each must skip itself.
};

/// Lists of equal width, each in ascending order, with `Key::none()` in its unused entries.
template <typename Key>
using Lists = ListView<Key>;

/// The output of a radius scan: every target that scores at or under a query's ceiling, and perhaps
/// a few just above, in any order. Repeating a scan yields the same pairs, so a first pass can
/// count them and a second store them. `counts` and `starts` are indexed by slot.
struct RangeOutput {
  /// Raised by one for each target.
  std::uint32_t* counts = nullptr;
  /// Null in a pass that only counts. Otherwise slot s writes from `targets[starts[s]]` on.
  const std::size_t* starts = nullptr;
  Row* targets = nullptr;
};

/// The inputs and outputs of `scan()`, in knn/scan.cuh.
struct Scan {
  ReducedRows queries;
  /// A query skips itself if these are the same rows.
  ReducedRows targets;
  /// The position of the query in each slot.
  const Row* query_rows = nullptr;
  /// The candidate lists, which must be sorted. Afterwards each holds the lowest scores among its
  /// old entries and the targets that its query was compared with.
  Lists<Candidate> lists{};
  /// The number of each slot's candidate list. If null, `BlockTask::first_list` gives it.
  const Row* slot_lists = nullptr;
  /// Needed if several tasks may write to one list: a lock for each list, zero before and after.
  std::uint32_t* locks = nullptr;
  /// If given, a target that scores above its query's ceiling may be left out. Indexed by list
  /// number if there are `slot_lists`, and otherwise by slot.
  const float* ceilings = nullptr;
  /// If its counts are set, the scan writes here and does not use `lists`.
  RangeOutput range_output{};
};

/// Rounds a row's values to half precision, and sums the squares of the results and of the errors.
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
