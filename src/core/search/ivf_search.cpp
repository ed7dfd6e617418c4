// The strategy that scans the nearest IVF lists of each query.
//
// It probes a few ranks, and solves a sample of the queries exactly. If the recall is short, the
// sample's true neighbours show the excess (see ExcessProbe) that takes in enough of them, and one
// more probe goes that far. That excess is a quantile of the sample, so the sample's recall after
// it is still an estimate of the batch's, with the usual error.
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/random.h"
#include "core/base/row_sets.h"
#include "core/knn/exact.h"
#include "core/knn/excess.h"
#include "core/knn/outliers.h"
#include "core/knn/recall.h"
#include "core/search/strategies.h"

namespace warpknn {

std::size_t batched_probes(const Targets& targets, std::size_t queries) {
  constexpr std::size_t kMostProbes = 16;
  return std::clamp<std::size_t>(
      targets.traits.queries_per_pass * targets.kmeans.ivf_lists / queries, 1, kMostProbes);
}

namespace {

std::size_t ivf_search_width(std::size_t k) { return round_up(k + k / 4 + 4, 8); }

/// The ranks of the first probe. A second one costs another pass over the rows, so this aims to
/// reach the target. But it should not overshoot an easy one, since a recall near 1 needs twice the
/// sample.
std::size_t first_ranks(const Targets& targets, std::size_t queries, const IvfPlan& plan) {
  const std::size_t pass = batched_probes(targets, queries);
  return std::clamp(plan.is_loose ? pass / 2 : pass + pass / 2, kSeedProbes,
                    targets.kmeans.ivf_lists);
}

class IvfSearch {
 public:
  IvfSearch(const Targets& targets, Problem& problem, IvfPlan plan)
      : targets_(targets),
        problem_(problem),
        scan_(problem.scan),
        plan_(plan),
        outliers_{plan.target, problem.traits.reading_queries},
        width_(ivf_search_width(problem.others)) {
    outliers_.depth = width_;
  }

  SearchReport run() {
    problem_.progress.enter("scanning cells");
    scan_.probe({0, static_cast<Row>(problem_.probes)});
    exact_pairs_ = exact_pairs(problem_);
    const double sampled = static_cast<double>(plan_.validation_rows) / queries();
    if (is_exact_cheaper(plan_.probed_pairs + sampled * exact_pairs_)) return finish_exactly();

    SearchReport report;
    report.method = SearchMethod::ivf_lists;
    report.probes = problem_.probes;
    answer_from_lists();
    const std::vector<Row> early = early_outliers(problem_, outliers_);
    Recall recall = measure(plan_.validation_rows, early);
    if (!recall.clears(plan_.target)) {
      const float excess = needed_excess(problem_.answers(),
                                         scan_.excesses(without(sample_, solved_)), plan_.target);
      const double further = probes_within(excess);
      if (is_exact_cheaper(probe_pairs(targets_, queries(), further))) return finish_exactly();
      report.probes += std::lround(further);
      outliers_.miss_rate = miss_rate(early, excess);
      recall = probe_within(excess);
    }
    recall = complete_validation(recall, plan_.validation_rows,
                                 [&](std::size_t size) { return measure(size, {}); });
    if (recall.is_whole) return {};
    if (recall.mean < plan_.target) return finish_exactly();

    // The last sample keeps its exact answers, and may be much of the batch.
    const double exact_share = static_cast<double>(sample_.size()) / queries();
    report.recall = std::min(1 - (1 - recall.mean) * (1 - exact_share), kBestSampledRecall);
    correct_outliers(problem_, outliers_, report, joined(solved_, sample_));
    return report;
  }

 private:
  double queries() const { return static_cast<double>(problem_.queries()); }
  double ivf_lists() const { return static_cast<double>(problem_.ivf_lists.count()); }
  double list_rows() const { return static_cast<double>(problem_.shape.rows) / ivf_lists(); }
  bool is_exact_cheaper(double pairs) const { return exact_pairs_ < kExactPremium * pairs; }
  std::vector<Row> unsolved() const { return without(problem_.all_rows(), solved_); }

  /// Takes the solved queries too, since consecutive ones are scanned faster.
  SearchReport finish_exactly() {
    solve_rest(problem_, problem_.all_rows());
    return {};
  }

  /// Gives every query an answer, which is exact if its list is unusable.
  void answer_from_lists() {
    problem_.progress.enter("re-ranking");
    const std::vector<Row> left = scan_.answer_from_lists(unsolved(), width_);
    solve_rest(problem_, left);
    solved_ = joined(solved_, left);
  }

  /// Draws a fresh sample, and gives the recall of its answers once `outliers` are exact. Both are
  /// solved in one scan.
  Recall measure(std::size_t size, const std::vector<Row>& outliers) {
    problem_.progress.enter("measuring recall");
    const std::vector<Row> earlier = std::exchange(
        sample_, draw_sample(size, problem_.queries(), mix(targets_.kmeans.seed, size)));
    // An earlier sample has exact answers, which are no evidence of the others'.
    if (!earlier.empty()) scan_.answer_from_lists(without(earlier, solved_), width_);
    const std::vector<double> found = scan_.distances(sample_);
    solve_exactly(problem_, without(joined(sample_, outliers), solved_));
    solved_ = joined(solved_, outliers);
    limits_ = limits_of_answers(problem_, sample_);
    return recall_of(found);
  }

  /// `found` has the distances of the sample's answers, which count only for the unsolved queries.
  Recall recall_of(const std::vector<double>& found) const {
    const std::size_t others = problem_.others;
    std::vector<double> recalls(sample_.size(), 1);
    for (std::size_t i = 0; i < sample_.size(); ++i) {
      if (std::binary_search(solved_.begin(), solved_.end(), sample_[i])) continue;
      recalls[i] = row_recall(&found[i * others], others, limits_[i]);
    }
    return summarise(recalls, problem_.queries());
  }

  /// `OutlierPlan::miss_rate` after probing to `excess`, judging by some solved `outliers`.
  double miss_rate(const std::vector<Row>& outliers, float excess) const {
    if (outliers.empty()) return 1;
    const Recall recall = recall_within(problem_.answers(), scan_.excesses(outliers), excess);
    return 1 - recall.mean + 4 * recall.error;
  }

  /// The IVF lists of the mean size that `probe_within` would scan for a query of the sample.
  double probes_within(float excess) const {
    const double pairs = scan_.pairs_within({sample_, excess, static_cast<Row>(problem_.probes)});
    return pairs / static_cast<double>(sample_.size()) / list_rows();
  }

  /// Returns the sample's recall afterwards.
  Recall probe_within(float excess) {
    problem_.progress.enter("scanning cells");
    scan_.probe_within({unsolved(), excess, static_cast<Row>(problem_.probes)});
    answer_from_lists();
    return recall_of(scan_.distances(sample_));
  }

  const Targets& targets_;
  Problem& problem_;
  KnnScan& scan_;
  IvfPlan plan_;
  OutlierPlan outliers_;
  std::size_t width_;
  double exact_pairs_ = 0;
  /// The queries that keep exact answers.
  std::vector<Row> solved_;
  /// The latest sample, and the furthest distance that is a hit for each.
  std::vector<Row> sample_;
  std::vector<double> limits_;
};

}  // namespace

SearchReport search_ivf(const Targets& targets, const QueryJob& given, IvfPlan plan) {
  const ScanJob masked(targets, given);
  const QueryJob& job = masked.get();
  const std::size_t ranks = first_ranks(targets, job.queries.shape().rows, plan);
  const auto sorted = targets.device_index.scan(job, ranks);
  KnnScan& lists = sorted->start_lists(ivf_search_width(job.output.k));
  Problem problem = make_problem(targets, job, lists, sorted->ivf_lists());
  problem.probes = ranks;
  const SearchReport report = IvfSearch(targets, problem, plan).run();
  lists.write();
  return report;
}

}  // namespace warpknn
