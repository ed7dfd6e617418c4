// Queries, read in the form that back ends compare with their rows.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "core/data/source.h"
#include "core/metric/scaling.h"

namespace warpknn {

/// How the rows that will be searched were mapped.
struct QueryForm {
  Scaling scaling;
  /// For the inner product: `MipsRows::radius()`.
  std::optional<double> mips_radius;
  /// And for a radius search under it: `ProductThreshold::least`.
  std::optional<double> threshold = std::nullopt;
};

/// All or some rows of a source, which must outlive this. Any thread may read at any time.
class Queries {
 public:
  /// A query cannot be searched. Back ends let this pass, and the route calls `reject`.
  struct Invalid {
    bool directionless;
  };

  Queries(const Source& source, const QueryForm& form) : source_(source), form_(form) {}

  /// The queries with these ascending numbers, of which there is at least one.
  Queries subset(const std::vector<Row>& numbers) const;

  /// The columns are those of the rows that will be searched.
  Shape shape() const;

  bool is_sparse() const { return source_.is_sparse(); }

  /// Writes mapped rows, row-major. Their values are finite, and under a gain at most
  /// kGreatestMapped.
  void read(Range queries, double* out) const;

  /// Queries that a back end may read straight from their source. A mapped value is then `gain`
  /// times the source's.
  struct Plain {
    const Source& source;
    double gain;
    /// A value above this makes its query Invalid.
    double limit;
  };

  /// Nothing for a subset, or where mapping a value takes its whole row.
  std::optional<Plain> plain() const;

  /// Throws the InputError that names the first such query of the whole source.
  [[noreturn]] void reject(Invalid invalid, Workers& workers) const;

 private:
  bool maps_values() const { return !is_angular(form_.scaling.metric) && !form_.mips_radius; }
  ValueLimit limit() const;
  void map(double* row) const;

  const Source& source_;
  QueryForm form_;
  std::vector<Row> rows_;  ///< empty for all
};

}  // namespace warpknn
