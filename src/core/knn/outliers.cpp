#include "core/knn/outliers.h"

#include <algorithm>
#include <array>
#include <queue>
#include <utility>

#include "core/base/random.h"
#include "core/base/row_sets.h"
#include "core/knn/excess.h"
#include "core/knn/recall.h"

namespace warpknn {
namespace {

/// The farthest of every 200 queries are outliers. If those fall short, their kind may be more
/// common than that, so the farthest of every 100 are judged too, and then of every 50.
constexpr std::array<std::size_t, 3> kOneIn = {200, 100, 50};
/// How far their recall may be under the target.
constexpr double kTolerance = 0.02;
/// The outliers that are solved exactly to judge the others.
constexpr std::size_t kSample = 256;
/// Outliers that are improved, and not solved, may miss this share of what is allowed.
constexpr double kImprovedMisses = 0.5;

class Corrector {
 public:
  Corrector(ApproximateAnswers& answers, OutlierPlan plan, std::vector<Row> solved)
      : answers_(answers),
        plan_(plan),
        sample_(std::max(kSample, plan.free_queries)),
        corrected_(std::move(solved)) {}

  void run(Accuracy& accuracy) {
    for (const std::size_t one_in : kOneIn) {
      const std::size_t count = ceil_div(answers_.queries(), one_in);
      // If solving the farthest 1% costs no more than solving the farthest 0.5%, begin there.
      if (corrected_.empty() && one_in == kOneIn.front() && 2 * count <= plan_.free_queries)
        continue;
      if (check(count)) break;
      while (!check(count)) {
      }
    }
    update(accuracy);
  }

 private:
  /// Returns whether the farthest `count` queries were within the tolerance. If not, it has
  /// improved or solved them. A miss overstates a query's distance, so others may then have become
  /// the farthest.
  bool check(std::size_t count) {
    const double allowed = 1 - plan_.target + kTolerance;
    if (plan_.miss_rate <= allowed) return true;
    const std::vector<Row> inexact = without(answers_.farthest(count), corrected_);
    const std::vector<Row> open = without(inexact, improved_);
    const auto share_of = [&](std::size_t some) {
      return static_cast<double>(some) / static_cast<double>(count);
    };
    // The open outliers may miss all that the others leave of what is allowed.
    const double left = allowed * (1 - kImprovedMisses * share_of(inexact.size() - open.size()));
    const double share = share_of(open.size());
    if (share * plan_.miss_rate <= left) return true;

    const std::size_t size = open.size() <= 2 * sample_ ? open.size() : sample_;
    std::vector<Row> sample = draw_sample(size, open.size(), mix(0, corrected_.size()));
    for (Row& row : sample) row = open[row];
    const Recall recall = summarise(correct(sample), open.size());
    if (recall.clears(1 - left / share)) return true;
    if (!recall.is_whole) mend({without(open, sample), sample, kImprovedMisses * allowed}, recall);
    return false;
  }

  /// `before` is the recall that the sample had.
  void mend(const ApproximateAnswers::Shortfall& shortfall, Recall before) {
    if (!answers_.improve(shortfall)) {
      correct(shortfall.queries);
      return;
    }
    improved_ = joined(improved_, shortfall.queries);
    gain_ += static_cast<double>(shortfall.queries.size()) *
             std::max(1 - shortfall.miss_rate - before.mean, 0.0);
  }

  void update(Accuracy& accuracy) const {
    const double recall = accuracy.recall + gain_ / static_cast<double>(answers_.queries());
    accuracy.recall = std::min(recall, std::max(accuracy.recall, kBestSampledRecall));
    accuracy.exact_rows = std::min(accuracy.exact_rows + corrected_.size(), answers_.queries());
  }

  /// Solves ascending `queries`, none of which has been before. Returns the recall that each had.
  std::vector<double> correct(const std::vector<Row>& queries) {
    std::vector<double> recalls = answers_.correct(queries);
    for (const double recall : recalls) gain_ += 1 - recall;
    corrected_ = joined(corrected_, queries);
    return recalls;
  }

  ApproximateAnswers& answers_;
  OutlierPlan plan_;
  std::size_t sample_;
  std::vector<Row> corrected_;  ///< ascending
  std::vector<Row> improved_;   ///< ascending
  double gain_ = 0;             ///< the sum of what their recalls have risen by
};

class ScanAnswers final : public ApproximateAnswers {
 public:
  ScanAnswers(Problem& problem, std::size_t depth) : problem_(problem), depth_(depth) {}

  std::size_t queries() const override { return problem_.queries(); }

  std::vector<Row> farthest(std::size_t count) override { return problem_.scan.farthest(count); }

  std::vector<double> correct(const std::vector<Row>& queries) override {
    found_ = problem_.scan.distances(queries);
    std::vector<double> recalls = hit_limits(problem_, queries);
    for (std::size_t i = 0; i < recalls.size(); ++i)
      recalls[i] = row_recall(&found_[i * problem_.others], problem_.others, recalls[i]);
    return recalls;
  }

  bool improve(const Shortfall& shortfall) override {
    if (depth_ == 0 || problem_.ivf_lists.count() == 1) return false;
    const float excess = needed_excess(problem_.answers(), excesses_of_misses(shortfall.sample),
                                       1 - shortfall.miss_rate);
    const double each = problem_.scan.pairs_within({shortfall.sample, excess, 0}) /
                        static_cast<double>(shortfall.sample.size());
    const CostModel& costs = problem_.traits.costs;
    const double probed =
        each * costs.unpruned_pair + static_cast<double>(problem_.ivf_lists.count());
    if (!is_far_cheaper(probed, static_cast<double>(problem_.shape.rows))) return false;
    problem_.progress.enter("scanning cells");
    problem_.scan.probe_within({shortfall.queries, excess, 0});
    solve_rest(problem_, problem_.scan.answer_from_lists(shortfall.queries, depth_));
    return true;
  }

 private:
  /// `KnnScan::excesses` of the latest queries to be corrected, with 0 for each neighbour that they
  /// had already. Its distance tells it, since a row at the same distance is as good.
  std::vector<float> excesses_of_misses(const std::vector<Row>& queries) const {
    std::vector<float> excesses = problem_.scan.excesses(queries);
    const std::vector<double> truth = problem_.scan.distances(queries);
    for (std::size_t first = 0; first < truth.size(); first += problem_.others) {
      for (std::size_t i = first, next = first; i < first + problem_.others; ++i) {
        if (found_[next] > truth[i]) continue;
        excesses[i] = 0;
        ++next;
      }
    }
    return excesses;
  }

  Problem& problem_;
  std::size_t depth_;
  /// The distances that those queries had before.
  std::vector<double> found_;
};

}  // namespace

std::vector<Row> early_outliers(Problem& problem, OutlierPlan plan) {
  const std::size_t queries = problem.queries();
  if (ceil_div(queries, kOneIn[1]) > plan.free_queries) return {};
  return problem.scan.farthest(std::min(ceil_div(queries, kOneIn.back()), plan.free_queries));
}

void correct_outliers(ApproximateAnswers& answers, OutlierPlan plan, Accuracy& accuracy) {
  Corrector(answers, plan, {}).run(accuracy);
}

void correct_outliers(Problem& problem, OutlierPlan plan, Accuracy& accuracy,
                      std::vector<Row> solved) {
  ScanAnswers answers(problem, plan.depth);
  Corrector(answers, plan, std::move(solved)).run(accuracy);
}

std::vector<Row> farthest_of(std::size_t count, std::size_t queries,
                             const std::function<double(Row)>& distance_of) {
  // The nearest of those that are kept is on top.
  using Entry = std::pair<double, Row>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> kept;
  for (Row query = 0; query < queries; ++query) {
    const Entry entry{distance_of(query), query};
    if (kept.size() == count && entry < kept.top()) continue;
    kept.push(entry);
    if (kept.size() > count) kept.pop();
  }
  std::vector<Row> rows;
  for (; !kept.empty(); kept.pop()) rows.push_back(kept.top().second);
  std::sort(rows.begin(), rows.end());
  return rows;
}

}  // namespace warpknn
