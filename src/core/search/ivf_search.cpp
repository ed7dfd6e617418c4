#include <algorithm>
#include <optional>
#include <utility>

#include "core/base/random.h"
#include "core/knn/exact.h"
#include "core/knn/outliers.h"
#include "core/knn/recall.h"
#include "core/search/strategies.h"

namespace warpknn {

std::size_t batched_probes(const Targets& targets, std::size_t queries) {
  return std::clamp<std::size_t>(
      targets.traits.queries_per_pass * targets.kmeans.ivf_lists / queries, 1, 2 * kUntunedProbes);
}

namespace {

std::size_t ivf_search_width(std::size_t k) { return round_up(k + k / 4 + 4, 8); }

/// Scans the nearest IVF lists of each query, a few ranks at a time.
class IvfSearch {
 public:
  IvfSearch(const Targets& targets, Problem& problem, IvfPlan plan)
      : problem_(problem),
        plan_(plan),
        seed_(targets.kmeans.seed),
        width_(ivf_search_width(problem.others)),
        step_(batched_probes(targets, problem.queries())),
        tuning_(problem) {}

  SearchReport run() {
    // Without a tuning sample every step ends in a validation, which costs more than the step. So
    // the first step aims to pass at once. But it should not overshoot an easy target, because a
    // recall near 1 needs twice the sample.
    const std::size_t untuned = plan_.is_easy ? step_ / 2 : step_ + step_ / 2;
    probe(tunes() ? step_ : untuned);
    if (tunes()) problem_.prune();
    const std::optional<double> recall = beats_exact() ? reach_target() : std::nullopt;
    if (!recall) {
      solve_rest(problem_, problem_.all_rows());
      return {};
    }

    problem_.progress.enter("re-ranking");
    const std::vector<Row> left = problem_.scan.answer_from_lists(problem_.all_rows(), width_);
    solve_rest(problem_, left);
    SearchReport report;
    report.method = SearchMethod::ivf_lists;
    report.recall = *recall;
    report.probes = probes_;
    report.exact_rows = left.size();
    correct_outliers(problem_, {plan_.target, problem_.traits.reading_queries}, report);
    return report;
  }

 private:
  bool tunes() const { return step_ < kUntunedProbes; }

  void probe(std::size_t count) {
    problem_.progress.enter("scanning cells");
    const std::size_t first = std::exchange(probes_, std::min(probes_ + count, problem_.probes));
    problem_.scan.probe({static_cast<Row>(first), static_cast<Row>(probes_)});
  }

  bool beats_exact() {
    const double exact = exact_pairs(problem_);
    const double sampled =
        static_cast<double>(plan_.validation_rows + (tunes() ? kTuningRows : 0)) /
        static_cast<double>(problem_.queries());
    return exact >= kExactPremium * (plan_.probed_pairs + sampled * exact);
  }

  /// Returns the validated recall, or nothing if the IVF lists run out first.
  std::optional<double> reach_target() {
    if (tunes()) tuning_.draw(kTuningRows, seed_);
    for (;; probe(step_)) {
      if (!tuning_.has_sample() || tuning_.measure(width_).clears(plan_.target)) {
        const Recall recall =
            tuning_.validate_lists(width_, plan_.validation_rows, mix(seed_, probes_));
        if (recall.mean >= plan_.target) return recall.mean;
      }
      if (probes_ == problem_.probes) return std::nullopt;
    }
  }

  Problem& problem_;
  IvfPlan plan_;
  std::uint64_t seed_;
  std::size_t width_;
  std::size_t step_;
  TuningSample tuning_;
  std::size_t probes_ = 0;
};

}  // namespace

SearchReport search_ivf(const Targets& targets, const QueryJob& given, IvfPlan plan) {
  const ScanJob masked(targets, given);
  const QueryJob& job = masked.get();
  const auto sorted = targets.device_index.scan(job, targets.kmeans.probes);
  KnnScan& lists = sorted->start_lists(ivf_search_width(job.output.k));
  Problem problem = make_problem(targets, job, lists, sorted->ivf_lists());
  problem.probes = targets.kmeans.probes;
  const SearchReport report = IvfSearch(targets, problem, plan).run();
  lists.write();
  return report;
}

}  // namespace warpknn
