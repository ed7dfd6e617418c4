// The forms that a neighbour takes on its way to the user.
//
// A search ranks Candidates, by approximate scores between reduced rows (core/metric/scaling.h).
// The best are measured again in double and become Neighbours, which are written to a GraphOutput.
// Both types break ties by number, so the order in which they are found cannot change a result.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "core/base/types.h"

namespace warpknn {

/// An entry of a candidate list: a row's position in IVF order, and its score, which approximates
/// its squared distance. One integer comparison orders candidates by (score, position). Bit 0 is
/// clear until NN-descent has used the entry in a local join.
struct Candidate {
  std::uint64_t bits;

  /// Fills the tail of a short list, and sorts after every real candidate.
  WARPKNN_SHARED static constexpr Candidate none() { return {~std::uint64_t{0}}; }

  /// A score that rounding has taken below zero counts as zero.
  WARPKNN_SHARED static Candidate make(float score, Row position) {
    const float clamped = score > 0 ? score : 0.0F;
    std::uint32_t high = 0;
    memcpy(&high, &clamped, sizeof high);
    return {std::uint64_t{high} << 32 | position << 1};
  }

  WARPKNN_SHARED constexpr bool exists() const { return bits != none().bits; }
  WARPKNN_SHARED constexpr Row position() const { return static_cast<Row>(bits) >> 1; }
  WARPKNN_SHARED constexpr bool is_new() const { return (bits & 1) == 0; }
  WARPKNN_SHARED constexpr Candidate joined() const { return {bits | 1}; }

  /// Needs `exists()`.
  WARPKNN_SHARED float score() const {
    const auto high = static_cast<std::uint32_t>(bits >> 32);
    float score = 0;
    memcpy(&score, &high, sizeof score);
    return score;
  }

  WARPKNN_SHARED constexpr bool operator<(Candidate other) const { return bits < other.bits; }
};

/// A neighbour as the user sees it: its distance in the metric, and its row number in the source.
/// Neighbours are ordered by (distance, row).
struct alignas(16) Neighbour {
  double distance;
  Row row;

  /// Sorts after every real neighbour, whose distance is finite.
  WARPKNN_SHARED static constexpr Neighbour none() { return {1.7976931348623157e308, ~Row{0}}; }

  WARPKNN_SHARED constexpr bool exists() const { return row != none().row; }

  WARPKNN_SHARED constexpr bool operator<(const Neighbour& other) const {
    return distance < other.distance || (distance == other.distance && row < other.row);
  }
};

/// A query and a row within its radius, both numbered as in their sources.
struct alignas(16) Match {
  Row query;
  Row row;
  double distance;
};

/// How near a result is to the exact one.
struct Accuracy {
  /// The mean share of the true neighbours that it holds.
  double recall = 1;
  /// The queries that an approximate strategy left to exact search.
  std::size_t exact_rows = 0;
};

/// A view of the caller's result: two column-major matrices of `k` columns, with a row for each
/// query. Indices count from 1. With `self`, the first column is the row itself at distance 0.
struct GraphOutput {
  int* idx = nullptr;
  double* dist = nullptr;
  std::size_t k = 0;
  bool self = true;

  /// The neighbours to be found for each row.
  WARPKNN_SHARED constexpr std::size_t others() const { return self ? k - 1 : k; }

  /// The same result without the column for the row itself. `rows` is its number of rows.
  GraphOutput without_self(std::size_t rows) const {
    return self ? GraphOutput{idx + rows, dist + rows, k - 1, false} : *this;
  }

  /// Reads element number `entry` of both matrices. Index 0 gives the row of `Neighbour::none()`.
  Neighbour get(std::size_t entry) const { return {dist[entry], static_cast<Row>(idx[entry] - 1)}; }

  /// Writes element number `entry` of both matrices. `Neighbour::none()` is written as index 0.
  void set(std::size_t entry, Neighbour neighbour) const {
    idx[entry] = static_cast<int>(neighbour.row + 1);
    dist[entry] = neighbour.distance;
  }
};

}  // namespace warpknn
