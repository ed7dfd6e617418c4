// Scalar quantisation for beam search, whose time goes into fetching rows.
//
// A row's *codes* are its reduced values rounded to 8-bit multiples of a *step*. Queries are
// rounded to 16 bits. Codes only steer a search: the distances that it returns are computed in
// double.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/base/buffer.h"
#include "core/metric/error_bounds.h"
#include "cpu/data/dataset.h"
#include "cpu/simd/kernels.h"

namespace warpknn::cpu {

/// The codes of a data set. Each row has its own step, so an outlier coarsens no other row.
class Codes {
 public:
  /// True if codes would rank the neighbours of most rows, judging by a sample and its edges.
  static bool can_rank(const Dataset& data, ListView<const Row> edges, Workers& workers);

  Codes(const Dataset& data, Workers& workers);

  const CodeTable& table() const { return table_; }

  /// Bounds the scores of `Kernels::score_codes`.
  const ErrorModel& errors() const { return errors_; }

 private:
  Buffer<std::int8_t> bytes_;
  CodeTable table_;
  ErrorModel errors_;
};

/// Rounds queries for `Kernels::score_codes`, one at a time. Each thread needs its own.
class QueryCoder {
 public:
  explicit QueryCoder(const Dataset& data) : data_(&data) {}

  /// False if the mapped row is too far from the data, or too near its centre, to be coded.
  bool encode(const double* mapped);

  CodedQuery query() const { return {values_.data(), scale_}; }
  RowNorm norm() const;

  /// The step that the query would have if it were coded as a row, in 8 bits.
  float row_step() const;

 private:
  const Dataset* data_;
  Buffer<float> reduced_;
  Buffer<std::int16_t> values_;
  CodeScale scale_;
};

/// True if rows of `cols` columns, coded in steps of `step`, cannot be ranked by distances that
/// differ by `spread`. This goes by the usual error, since the worst is sqrt(cols) times as large.
bool is_too_coarse(double step, std::size_t cols, double spread);

}  // namespace warpknn::cpu
