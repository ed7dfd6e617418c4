// The MIPS transform, which turns maximum inner product search into Euclidean search.
//
// Extra columns put every row y on a sphere of radius M. A query x has zeros there, so its squared
// distance is |x|^2 + M^2 - 2 x.y, and the nearest row has the largest product. Scans and beam
// searches see only the transformed rows. The products come from core/metric/held_queries.h.
#pragma once

#include <cmath>
#include <cstddef>
#include <optional>
#include <vector>

#include "core/data/sparse.h"
#include "core/metric/products.h"
#include "core/metric/reference_distance.h"

namespace warpknn {

/// The number of extra columns. One would do in theory, but three floats carry the missing length
/// to double precision, so rows of floats can stay floats.
constexpr std::size_t kMipsCols = 3;

/// Whether to refuse rows whose norms differ so much that M^2 would swamp the products. They are
/// searched correctly but very slowly. An index that removals have left so must still answer.
enum class UnevenNorms { refuse, allow };

/// A view of a source with the extra columns appended. A sparse source that is stored by column is
/// copied first, so a sparse MipsRows is always stored by row.
class MipsRows final : public Source {
 public:
  /// `source` must outlive this. The extra columns are zero until `complete` is called.
  MipsRows(const Source& source, Workers& workers);

  /// Fills the extra columns from the `row_lengths` of the source, and returns them, row-major. A
  /// refusal is an InputError. Values that are not finite are left for loading to report.
  const double* complete(const std::vector<double>& lengths, UnevenNorms uneven, Workers& workers);

  /// The same for the sphere of other rows. A row that is longer than its radius stays outside it,
  /// so distances then only roughly rank the products.
  void place_on_sphere(double radius, const std::vector<double>& lengths, Workers& workers);

  Shape shape() const override { return {source_.shape().rows, source_.shape().cols + kMipsCols}; }
  Layout layout() const override { return source_.layout(); }
  const double* read(Run run, double* scratch) const override;
  bool is_sparse() const override { return source_.is_sparse(); }
  std::size_t most_nonzeros(std::size_t line) const override;
  void nonzeros(Run run, std::vector<Nonzero>& out) const override;

  /// M, the radius of the sphere.
  double radius() const { return radius_; }

  /// The rows without their extra columns.
  const Source& original_rows() const { return source_; }

  /// A query from `transform_radius_query` has every row that it wants within this Euclidean
  /// distance.
  double radius_query_reach() const { return radius_ * (kRootTwo + 1e-9); }

 private:
  static constexpr double kRootTwo = 1.4142135623730951;

  double extra(std::size_t row, std::size_t col) const { return extras_[row * kMipsCols + col]; }

  SparseByRow by_row_;
  const Source& source_;
  double radius_ = 0;
  std::vector<double> extras_;
};

/// A source and a metric as back ends see them. For the inner product these are the transformed
/// rows and the Euclidean metric. Any other metric passes through unchanged.
class SearchSpace {
 public:
  /// `source` must outlive this.
  SearchSpace(const Source& source, Metric metric, Workers& workers,
              UnevenNorms uneven = UnevenNorms::refuse)
      : SearchSpace(Incomplete{}, source, metric, workers) {
    if (mips_rows_) mips_rows_->complete(row_lengths(original_rows(), workers), uneven, workers);
  }

  /// Leaves `MipsRows::complete` to the caller.
  struct Incomplete {};
  SearchSpace(Incomplete /*tag*/, const Source& source, Metric metric, Workers& workers)
      : source_(source), metric_(metric) {
    if (metric == Metric::inner_product) mips_rows_.emplace(source, workers);
  }

  const Source& source() const { return mips_rows_ ? *mips_rows_ : source_; }
  Metric metric() const { return mips_rows_ ? Metric::euclidean : metric_; }
  const std::optional<MipsRows>& mips_rows() const { return mips_rows_; }
  std::optional<MipsRows>& mips_rows() { return mips_rows_; }

  /// The user's own rows, without the transform.
  const Source& original_rows() const { return mips_rows_ ? mips_rows_->original_rows() : source_; }

  SearchInputs pairs_with(const Source& queries) const { return {queries, original_rows()}; }

 private:
  const Source& source_;
  Metric metric_;
  std::optional<MipsRows> mips_rows_;
};

/// The power of two that takes a query's length nearest to the radius of the sphere. A query's
/// length does not change its neighbours, and this one loses the fewest digits.
class QueryGain {
 public:
  WARPKNN_SHARED QueryGain(double length, double radius) {
    if (length == 0) return;
    const double wanted = radius > 0 ? radius : 1;
    int exponent = ilogb(wanted) - ilogb(length);
    const double ratio = ldexp(length, exponent) / wanted;
    if (ratio * ratio > 2) --exponent;
    if (ratio * ratio < 0.5) ++exponent;
    // The whole power may be beyond the range of a double.
    first_ = ldexp(1.0, exponent / 2);
    second_ = ldexp(1.0, exponent - exponent / 2);
  }

  WARPKNN_SHARED double operator()(double value) const { return value * first_ * second_; }

 private:
  double first_ = 1;
  double second_ = 1;
};

/// Applies its QueryGain to a finite query of `cols` values, and appends kMipsCols zeros.
void transform_query(double* query, std::size_t cols, double radius);

/// A radius search wants the rows whose product with the query is at least `least * radius`, where
/// `radius` is M.
struct ProductThreshold {
  double radius;
  double least;
};
/// As `transform_query`, for a radius search. It gives the query the length that puts the wanted
/// rows within sqrt(2) M of it, so that one Euclidean radius serves all queries.
void transform_radius_query(double* query, std::size_t cols, ProductThreshold threshold);

}  // namespace warpknn
