// The inner product as a Euclidean distance.
//
// Extra columns put every row y on a sphere of radius M. A query x has zeros there, so its squared
// distance is |x|^2 + M^2 - 2 x.y, and the nearest row has the largest product.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <vector>

#include "core/data/sparse.h"
#include "core/metric/reference_distance.h"

namespace warpknn {

/// Three floats carry the missing length to double precision, so rows of floats stay floats.
constexpr std::size_t kMipsCols = 3;

/// Whether to refuse rows whose norms differ so much that M^2 would swamp the products. They are
/// searched correctly but very slowly. An index that removals have left so must still answer.
enum class UnevenNorms { refuse, allow };

/// The Euclidean length of each row, or 0 for one with a value that is not finite.
std::vector<double> row_lengths(const Source& source, Workers& workers);

/// Lies by row if it is sparse.
class MipsRows final : public Source {
 public:
  /// `source` must outlive this. A refusal is an InputError. Values that are not finite are left
  /// for loading to report.
  MipsRows(const Source& source, Workers& workers, UnevenNorms uneven = UnevenNorms::refuse);

  Shape shape() const override { return {source_.shape().rows, source_.shape().cols + kMipsCols}; }
  Layout layout() const override { return source_.layout(); }
  const double* read(Run run, double* scratch) const override;
  bool is_sparse() const override { return source_.is_sparse(); }
  std::size_t most_nonzeros(std::size_t line) const override;
  void nonzeros(Run run, std::vector<Nonzero>& out) const override;

  double radius() const { return radius_; }

  /// The rows without their extra columns.
  const Source& original_rows() const { return source_; }

  /// The lifted distance within which a query from `transform_radius_query` has every row that it
  /// wants.
  double radius_query_reach() const { return radius_ * (kRootTwo + 1e-9); }

 private:
  static constexpr double kRootTwo = 1.4142135623730951;

  SparseByRow by_row_;
  const Source& source_;
  double radius_ = 0;
  std::vector<std::array<double, kMipsCols>> extras_;
};

/// A source as back ends see it: lifted for the inner product, and otherwise as it is.
class Geometry {
 public:
  /// `source` must outlive this.
  Geometry(const Source& source, Metric metric, Workers& workers,
           UnevenNorms uneven = UnevenNorms::refuse)
      : source_(source), metric_(metric) {
    if (metric == Metric::inner_product) mips_rows_.emplace(source, workers, uneven);
  }

  const Source& source() const { return mips_rows_ ? *mips_rows_ : source_; }
  Metric metric() const { return mips_rows_ ? Metric::euclidean : metric_; }
  const std::optional<MipsRows>& mips_rows() const { return mips_rows_; }

  /// The user's own rows and metric, beside `queries`.
  SearchInputs pairs_with(const Source& queries) const {
    return {queries, mips_rows_ ? mips_rows_->original_rows() : source_, metric_};
  }

 private:
  const Source& source_;
  Metric metric_;
  std::optional<MipsRows> mips_rows_;
};

/// Scales a finite query to a length near `radius`, by a power of two, and appends its zeros. Its
/// length does not change its neighbours, and this one loses the fewest digits.
void transform_query(double* query, std::size_t cols, double radius);

/// The same for a radius search, which wants the rows whose product with the query is at least
/// `least * M`. It takes the length that puts them within sqrt(2) M, so one reach serves all
/// queries.
struct ProductThreshold {
  double radius;
  double least;
};
void transform_radius_query(double* query, std::size_t cols, ProductThreshold threshold);

}  // namespace warpknn
