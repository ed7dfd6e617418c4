// Reads queries as mapped rows (core/metric/scaling.h), in the same way as the rows that they will
// be compared with. Their values are checked as they are read, which spares a separate pass.
#pragma once

#include <optional>
#include <vector>

#include "core/data/source.h"
#include "core/metric/scaling.h"

namespace warpknn {

class HeldQueries;

/// How the rows that will be searched were mapped.
struct QueryForm {
  Scaling scaling;
  /// For the inner product: `MipsRows::radius()`.
  std::optional<double> mips_radius;
  /// For a radius search by inner product: `ProductThreshold::least`.
  std::optional<double> threshold = std::nullopt;
  /// For a search by inner product: the whole source, as the back end that will search holds it.
  const HeldQueries* held = nullptr;
};

/// All or some rows of a source, which must outlive this. Any thread may read at any time.
class Queries {
 public:
  /// Thrown by `read` for a query that cannot be searched. Back ends let it pass. The caller of the
  /// back end catches it and calls `reject`, which finds the query and words the error.
  struct Invalid {
    bool directionless;
  };

  Queries(const Source& source, const QueryForm& form) : source_(source), form_(form) {}

  /// The queries with these ascending numbers, of which there is at least one.
  Queries subset(const std::vector<Row>& numbers) const;

  /// The number of columns is that of the rows that will be searched, so it counts those that the
  /// MIPS transform adds.
  Shape shape() const;

  bool is_sparse() const { return source_.is_sparse(); }

  const Source& source() const { return source_; }

  /// The source's row for each query. Empty if they are all its rows.
  const std::vector<Row>& numbers() const { return rows_; }

  /// A back end that finds its own copy here may map that, in place of calling `read`.
  const HeldQueries* held() const { return form_.held; }

  /// Writes mapped rows, row-major. Their values are finite, and under a gain at most
  /// kGreatestMapped.
  void read(Range queries, double* out) const;

  /// The mapped values of one query that are not zero. If the source has sparse rows and the metric
  /// keeps zeros, the time does not depend on the number of columns.
  std::vector<Nonzero> nonzeros(Row query) const;

  /// What a back end needs to read the queries straight from their source, and to map and check
  /// them itself. A mapped value is `gain` times the source's.
  struct Unmapped {
    const Source& source;
    double gain;
    /// A value above this makes its query Invalid.
    double limit;
  };

  /// Returns nothing for a subset, or where the mapping of a value depends on the rest of its row.
  std::optional<Unmapped> unmapped() const;

  /// Throws the InputError that names the first invalid query of the whole source.
  [[noreturn]] void reject(Invalid invalid, Workers& workers) const;

 private:
  bool maps_values() const { return !is_angular(form_.scaling.metric) && !form_.mips_radius; }
  ValueLimit limit() const;
  void map(double* row, std::size_t cols) const;

  const Source& source_;
  QueryForm form_;
  std::vector<Row> rows_;  ///< empty for all
};

}  // namespace warpknn
