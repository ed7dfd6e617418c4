// Covers with balls the places where reduced rows can't tell neighbours apart.
//
// The error of a score grows with the rows' distance from the data's centre. Two rows are *close*
// if they are near enough, beside that distance, for the error to hide their order. Many rows are
// close in tight clusters that lie far apart, and along a column that is far wider than the others.
// Within a ball around such rows, a centre and a scale of its own resolve them.
//
// Each ball has a *shell*, a margin on both sides of its surface. The balls divide the rows into
// *parts*: one for each ball in turn, and a last one for the rest. A part *owns* the rows of its
// ball that no earlier part does, and also *borrows* those of the shells around them. The balls
// come from a sample, and only `always_encloses` and `strays` prove anything about them.
#pragma once

#include <cstddef>
#include <vector>

#include "core/metric/scaling.h"

namespace warpknn {

/// A device whose k-d tree does not take every width has one for up to this many columns.
constexpr std::size_t kNarrowTreeCols = 16;

/// The lowest `CoverJob::least_rows` that is worth a ball, among this many `rows`.
double least_close_rows(std::size_t rows);

/// The `CoverJob::times_nearer` from which scans leave many rows to double precision. It suits a
/// job that only so repays a division.
constexpr double kBlurredNearer = 4;

/// The `CoverJob::least_share` at which this many queries repay a division that serves only them.
inline double repaying_share(std::size_t queries) {
  // Dividing a row and loading it again costs about as much as this many close pairs.
  constexpr double kPairsPerRow = 8;
  return kPairsPerRow / static_cast<double>(queries);
}

struct CoverJob {
  const Source& source;
  const SampleStatistics& stats;
  /// A row needs a ball if this many are close to it.
  double least_rows;
  /// Rows that spread in only a few directions are left to a k-d tree, however close they are.
  bool has_tree;
  Workers& workers;
  /// Each ball gets a margin for which `BallCover::always_encloses` this distance.
  double enclosed_distance = 0;
  /// `may_need_balls` counts only the rows that are this many times nearer than close.
  double times_nearer = 1;
  /// It also needs this share of all pairs of rows to be so near.
  double least_share = 0;
};

/// False for nearly all data that needs no ball. It reads only a few dozen rows of that. Copies of
/// a row need none, since no scale would tell them apart. A BallCover needs a job that passes.
bool may_need_balls(const CoverJob& job);

class BallCover {
 public:
  /// Has no ball, unless the rows that need one would take much of a search's time. It keeps
  /// nothing of the job but its source.
  explicit BallCover(const CoverJob& job);

  std::size_t parts() const { return balls_.size() + 1; }

  struct Division {
    /// The rows that each part owns or borrows, ascending.
    std::vector<std::vector<Row>> members;
    /// The part that owns each row.
    std::vector<Row> owners;

    /// False if some part has all the rows, since it would be divided for ever.
    bool divides() const;
  };
  Division divide(Workers& workers) const;

  /// The part that would own each of the `queries`.
  std::vector<Row> owners(const Source& queries, Workers& workers) const;

  /// Whether any query's owner has every row within `distance` of it.
  bool always_encloses(double distance) const;

  /// The ascending `queries` whose `owners` may lack a row that lies within their `distances`,
  /// which may be infinite.
  std::vector<Row> strays(const Source& queries, const std::vector<Row>& owners,
                          const double* distances, Workers& workers) const;

  struct Ball {
    std::vector<double> centre;
    /// The length in which the next two are given, so that no square of a distance overflows.
    double unit = 0;
    double radius = 0;
    double margin = 0;
  };

 private:
  /// Whether `owner` has every row within `distance` of a query that has these `values`.
  bool encloses(Row owner, const double* values, double distance) const;

  const Source& source_;
  Metric metric_;
  std::vector<Ball> balls_;
  double least_margin_ = HUGE_VAL;
};

}  // namespace warpknn
