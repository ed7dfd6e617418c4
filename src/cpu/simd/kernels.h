// The vectorised loops of the CPU back end, as a table of functions for each instruction set. The
// table is chosen at run time, so one binary serves every processor.
//
// The kernels see a row in three forms:
// - *Stored*: the user's values, as floats or doubles.
// - *Mapped*: after the metric's RowMap (unit length for cosine, for example), in double. The
//   distances in an answer are computed between mapped rows.
// - *Reduced*: the mapped row centred, scaled by a power of two and rounded to float. A *score* is
//   the squared distance between reduced rows, and core/metric/error_bounds.h bounds its error.
//
// A reduced row may be rounded further, to the integer *codes* of cpu/data/int8_codes.h.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <vector>

#include "core/base/buffer.h"
#include "core/base/neighbours.h"
#include "core/base/span.h"
#include "core/base/types.h"
#include "core/metric/scaling.h"

namespace warpknn::cpu {

/// The floats in the widest vector. Kernels read and write whole vectors, so an array that is
/// called *padded* has room for this many elements after its last.
constexpr std::size_t kMaxLanes = 16;

using Rows = Span<const Row>;

/// Reduced values as (stored - centre) * factor, which rounds once even in float.
struct FloatReduction {
  const float* centre = nullptr;  ///< padded
  float factor = 1;               ///< a power of two
};

/// Reduced values as (mapped - centre) * factor in double, rounded to float.
struct DoubleReduction {
  const double* centre = nullptr;  ///< padded
  double factor = 1;               ///< a power of two
};

/// A query's reduced values are clamped to this, so that no score can overflow.
constexpr float kGreatestReduced = 0x1p40F;

class SparseTable;
struct CodeTable;

/// Row-major stored values, and how to take them to their other forms.
struct Table {
  const float* floats = nullptr;    ///< null if the values are doubles
  const double* doubles = nullptr;  ///< null if the values are floats
  /// If set, both are null, and the kernels ask this for the rows.
  const SparseTable* sparse = nullptr;
  /// If set, the address of each row, and `floats` or `doubles` only tells the type. Either way,
  /// every row is padded.
  const void* const* addresses = nullptr;
  /// If set, the table has only these, `cols` and `norms`, and serves only the product.
  const CodeTable* codes = nullptr;
  std::size_t cols = 0;
  Norm norm = Norm::l2;          ///< always l2 for centres
  const RowMap* maps = nullptr;  ///< one for each row, or null if all have `common_map`
  RowMap common_map;
  FloatReduction float_reduction;  ///< used if it has a centre, which needs `floats`
  DoubleReduction double_reduction;
  const float* norms = nullptr;  ///< `RowNorm::squared` of each row

  RowMap map(Row row) const { return maps != nullptr ? maps[row] : common_map; }

  /// T is the stored type.
  template <class T>
  const T* row(Row row) const {
    if (addresses != nullptr) return static_cast<const T*>(addresses[row]);
    if constexpr (std::is_same_v<T, float>) {
      return floats + row * cols;
    } else {
      return doubles + row * cols;
    }
  }

  /// Prefetches enough of a row for the hardware to follow on. Inlined, as `prefetch` is.
  __attribute__((always_inline)) void prefetch_start(Row number) const {
    constexpr std::size_t kValues = 32;
    if (sparse != nullptr) return;
    if (floats != nullptr) return prefetch(row<float>(number), std::min(cols, kValues));
    prefetch(row<double>(number), std::min(cols, kValues));
  }
};

/// Some columns of some reduced rows.
struct Slab {
  const Table& table;
  Rows rows;
  Range cols;
};

/// A Slab in the order that the product reads it: for each `Kernels::lanes` rows a panel, which
/// holds a vector for each column. Rows and columns are both rounded up to whole vectors. The
/// codes of `Kernels::lane_codes` columns share the bits of one float, and count as one column.
struct Panels {
  const float* values = nullptr;
  const float* norms = nullptr;  ///< of the whole rows; padded
  std::size_t rows = 0;
  /// From the CodeScale of each row, if the rows are coded. Both are padded.
  const float* steps = nullptr;
  const std::int32_t* sums = nullptr;
};

/// A row-major matrix with room for whole vectors in both directions.
struct Scores {
  float* values = nullptr;
  std::size_t stride = 0;
  Shape shape;

  Span<float> line(std::size_t row) const { return {values + row * stride, shape.cols}; }
};

/// One slab's share of the scores of `left` against `right`. Between the first slab and the last,
/// `scores` holds partial sums.
struct Product {
  Panels left;
  Panels right;
  std::size_t depth = 0;  ///< the slab's columns
  Scores scores;
  bool first = true;
  bool last = true;
  /// `right` is the start of `left`. Only the lower triangle is multiplied, and the last slab
  /// mirrors it, so the lines of `right`'s rows have a score for every row of `left`.
  bool symmetric = false;
  Norm norm = Norm::l2;
};

/// Lets every real score pass. A score of infinity marks a pair that must not be listed.
constexpr float kNoLimit = std::numeric_limits<float>::max();

/// The candidates in the widest vector.
constexpr std::size_t kListStep = 8;

/// The scores of one row against `rows`. That row's candidate list can take the lowest `width` of
/// those that are at most `limit`, which is finite and not negative.
struct Line {
  Span<float> scores;  ///< padded, and the padding may be overwritten
  const Row* rows = nullptr;
  float limit = 0;
  std::size_t width = 0;
};

/// Coded rows are read in blocks of this many columns.
constexpr std::size_t kCodeBlock = 32;
/// The most columns whose products are summed as 32-bit integers.
constexpr std::size_t kCodeChunk = 2048;
/// The product of coded rows sums all their columns so, and with one side unsigned.
constexpr std::size_t kMostMultipliedCodes = INT32_MAX / (INT8_MAX * UINT8_MAX);
/// A row's squared codes are summed in float over this many vectors, and then in double.
constexpr std::size_t kSquaredVectors = 16;
/// Coding smaller values as zero keeps products of steps from underflowing.
constexpr float kLeastCoded = 0x1p-40F;

/// A row of integers stands for the reduced row of `step` times each, whose squared norm is
/// `squared`.
struct CodeScale {
  float step = 0;
  float squared = 0;
  std::int32_t sum = 0;  ///< of the integers, modulo 2^32
};

/// Rows of bytes: the columns, then zeros, and at the end the row's CodeScale. The last row is
/// followed by room for a vector.
struct CodeTable {
  const std::int8_t* bytes = nullptr;
  std::size_t stride = 0;

  static std::size_t stride_for(std::size_t cols) {
    return round_up(cols + sizeof(CodeScale), kCodeBlock);
  }

  const std::int8_t* row(Row row) const { return bytes + row * stride; }

  CodeScale scale(Row number) const {
    CodeScale scale;
    std::memcpy(static_cast<void*>(&scale), row(number + 1) - sizeof scale, sizeof scale);
    return scale;
  }
};

/// What rounding to codes made of a row.
struct Rounding {
  CodeScale scale;
  float largest = 0;   ///< the greatest magnitude in the row
  float residual = 0;  ///< at least the distance by which the row moved
};

struct CodedQuery {
  const std::int16_t* values = nullptr;  ///< followed by zeros up to `CodeTable::stride`
  CodeScale scale;
};

/// A pair's score and its distance have the same bits whichever row comes first and whatever else
/// is computed with them.
struct Kernels {
  const char* level;
  std::size_t lanes;
  /// The codes that the product multiplies in each lane, or 0 if it has no quick way to.
  std::size_t lane_codes;

  /// The squared norm of a reduced row.
  double (*squared_norm)(const Table& table, Row row);

  /// Adds reduced rows to a padded array.
  void (*add_rows)(const Table& table, Rows rows, float* sums);

  /// Writes `Panels::values`.
  void (*pack)(const Slab& slab, float* out);

  void (*multiply)(const Product& product);

  /// The same for codes. `Slab::cols` and `Product::depth` count lanes.
  void (*pack_codes)(const Slab& slab, float* out);
  void (*multiply_codes)(const Product& product);

  /// Writes the columns of the scores that the list can take, and perhaps of a few more under the
  /// limit, to a padded array. Returns their number. The line has at most `kBlockRows` scores.
  std::size_t (*select)(const Line& line, std::uint32_t* columns);

  /// The same for all the scores that are within the line's limit or their own column's, whatever
  /// the line's width. `limits` are finite, and padded as the scores are.
  std::size_t (*select_within)(const Line& line, const float* limits, std::uint32_t* columns);

  /// Adds the candidates in the selected columns to a sorted list of `line.width` slots. One that
  /// is listed already stays new or old. The slots up to a multiple of `kListStep` may be
  /// overwritten, and must start empty.
  void (*insert)(const Line& line, Span<const std::uint32_t> columns, Candidate* list);

  /// Writes a mapped row.
  void (*map_row)(const Table& table, Row row, double* out);

  /// Writes the squared distance between a mapped row and each of `rows`, mapped.
  void (*distances)(const Table& table, const double* mapped, Rows rows, double* out);

  /// Writes the reduced row of a mapped row, clamped, and returns its largest magnitude. Neither
  /// row is padded.
  float (*reduce_query)(DoubleReduction reduction, const double* mapped, Span<float> out);

  /// Round whole blocks of reduced values, so that the largest becomes the largest integer. A row
  /// with no value over `kLeastCoded` becomes zero.
  Rounding (*code_row)(Span<const float> values, std::int8_t* out);
  Rounding (*code_query)(Span<const float> values, std::int16_t* out);

  /// Writes a candidate for each of `rows`, scored by the squared distance between the codes.
  void (*score_codes)(const CodeTable& table, CodedQuery query, Rows rows, Candidate* out);
};

/// The tables that this machine can run, narrowest first.
std::vector<const Kernels*> usable_kernels();

}  // namespace warpknn::cpu
