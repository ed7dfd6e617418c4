// Holds the outliers of an approximate search to its target.
//
// The rows or queries that are farthest from their neighbours miss far more than the others, and
// are too few to show in the mean recall. Yet an outlier score, or a rare cell type, is about
// just those rows. So each approximate strategy ends by measuring their recall apart. If it is
// short, they are searched for further, as far as a sample shows that they need. They are solved
// exactly where that costs about as much.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "core/knn/exact.h"

namespace warpknn {

/// The finished answers of an approximate strategy.
class ApproximateAnswers {
 public:
  virtual ~ApproximateAnswers() = default;

  virtual std::size_t queries() const = 0;

  /// The `count` queries whose last neighbours are farthest, in ascending order of their numbers.
  virtual std::vector<Row> farthest(std::size_t count) = 0;

  /// Replaces the answers of ascending `queries` by exact ones. Returns the recall that each had.
  virtual std::vector<double> correct(const std::vector<Row>& queries) = 0;

  /// Ascending `queries`, a `sample` like them that has just been corrected, and the share of their
  /// neighbours that they may go on missing.
  struct Shortfall {
    const std::vector<Row>& queries;
    const std::vector<Row>& sample;
    double miss_rate;
  };

  /// Searches further for those queries and returns true, if that is enough and costs far less than
  /// to correct them.
  virtual bool improve(const Shortfall& shortfall) = 0;
};

/// Whether to improve outliers at the first cost, where solving them has the second.
constexpr bool is_far_cheaper(double improving, double solving) { return 2 * improving <= solving; }

struct OutlierPlan {
  double target = 0;

  /// Solving this many queries exactly costs little more than solving one.
  std::size_t free_queries = 0;

  /// The most that the outliers are known to miss, on average.
  double miss_rate = 1;

  /// For the answers of a scan: the candidates from which each was taken. With 0, outliers are
  /// never probed further.
  std::size_t depth = 0;
};

/// The farthest queries, if they are few enough to share a validation sample's pass over the rows.
/// Otherwise none. Once they are solved, `correct_outliers` seldom needs a pass of its own.
std::vector<Row> early_outliers(Problem& problem, OutlierPlan plan);

/// Afterwards, the recall of the farthest 0.5% of the queries is within 0.02 of the target.
/// `accuracy` describes the answers, and is brought up to date.
void correct_outliers(ApproximateAnswers& answers, OutlierPlan plan, Accuracy& accuracy);

/// The same for the answers that a scan holds, of which every query has one. Those of
/// ascending `solved` are exact already.
void correct_outliers(Problem& problem, OutlierPlan plan, Accuracy& accuracy,
                      std::vector<Row> solved = {});

/// `ApproximateAnswers::farthest`, on the host, from each query's last distance.
std::vector<Row> farthest_of(std::size_t count, std::size_t queries,
                             const std::function<double(Row)>& distance_of);

}  // namespace warpknn
