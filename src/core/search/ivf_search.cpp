#include <algorithm>
#include <optional>
#include <utility>

#include "core/base/random.h"
#include "core/knn/exact.h"
#include "core/knn/outliers.h"
#include "core/knn/recall.h"
#include "core/search/strategies.h"

namespace warpknn {

Problem make_problem(const Targets& targets, const QueryJob& job, SearchEngine& engine,
                     std::size_t probes) {
  return {engine,         job.workers.progress(), targets.traits,
          targets.shape,  job.output.k,           probes,
          engine.cells(), targets.hit_factor,     norm_of(targets.reference.frame().metric)};
}

std::size_t riding_probes(const Targets& targets, std::size_t queries) {
  return std::clamp<std::size_t>(targets.traits.riding_queries * targets.clustering.cells / queries,
                                 1, 2 * kUnsteeredProbes);
}

void read_all(const Queries& queries, Workers& workers) {
  const Shape shape = queries.shape();
  workers.for_each(shape.rows, [&](std::size_t query, unsigned /*worker*/) {
    std::vector<double> row(shape.cols);
    queries.read({static_cast<Row>(query), static_cast<Row>(query + 1)}, row.data());
  });
}

void search_exactly(const Targets& targets, const QueryJob& job) {
  const bool prunes = targets.clustering.cells > 1 && job.queries.shape().rows >= kAuditedQueries;
  const std::size_t probes = prunes ? kSeedProbes : 0;
  const auto engine = targets.reference.scan(job, probes);
  Problem problem = make_problem(targets, job, *engine, probes);
  seed_thresholds(problem);
  problem.progress.enter("scanning");
  solve_exactly(problem, problem.all_rows());
  engine->finish();
}

namespace {

/// Scans the nearest cells of each query, a few ranks at a time.
class CellSearch {
 public:
  CellSearch(const Targets& targets, Problem& problem, CellsPlan plan)
      : problem_(problem),
        plan_(plan),
        seed_(targets.clustering.seed),
        width_(round_up(problem.others + problem.others / 4 + 4, 8)),
        step_(riding_probes(targets, problem.queries())),
        steering_(problem) {}

  SearchReport run() {
    problem_.engine.reset_lists(width_);
    // An audit costs more than an unsteered step, so the first is worth passing at once. But one
    // that finds nearly full recall has to be twice as large.
    const std::size_t unsteered = plan_.is_easy ? step_ / 2 : step_ + step_ / 2;
    probe(steers() ? step_ : unsteered);
    if (steers()) problem_.prune();
    const std::optional<double> recall = beats_exact() ? reach_target() : std::nullopt;
    if (!recall) {
      solve_rest(problem_, problem_.all_rows());
      return {};
    }

    problem_.progress.enter("re-ranking");
    const std::vector<Row> left = problem_.engine.answer_from_lists(problem_.all_rows(), width_);
    solve_rest(problem_, left);
    const OutlierReport outliers =
        correct_outliers(problem_, {plan_.target, *recall, problem_.traits.reading_queries});
    SearchReport report;
    report.method = SearchMethod::cells;
    report.recall = outliers.recall;
    report.probes = probes_;
    report.exact_rows = std::min(left.size() + outliers.corrected, problem_.queries());
    return report;
  }

 private:
  bool steers() const { return step_ < kUnsteeredProbes; }

  void probe(std::size_t count) {
    problem_.progress.enter("scanning cells");
    const std::size_t first = std::exchange(probes_, std::min(probes_ + count, problem_.probes));
    problem_.engine.probe_all({static_cast<Row>(first), static_cast<Row>(probes_)});
  }

  bool beats_exact() {
    const double exact = exact_pairs(problem_);
    const double sampled = static_cast<double>(plan_.audited + (steers() ? kSteeringRows : 0)) /
                           static_cast<double>(problem_.queries());
    return exact >= kExactPremium * (plan_.probed_pairs + sampled * exact);
  }

  /// Returns the audited recall, or nothing if the cells run out first.
  std::optional<double> reach_target() {
    if (steers()) steering_.draw(kSteeringRows, seed_);
    for (;; probe(step_)) {
      if (!steering_.has_sample() || steering_.measure(width_).clears(plan_.target)) {
        const Recall recall = steering_.audit_lists(width_, plan_.audited, mix(seed_, probes_));
        if (recall.mean >= plan_.target) return recall.mean;
      }
      if (probes_ == problem_.probes) return std::nullopt;
    }
  }

  Problem& problem_;
  CellsPlan plan_;
  std::uint64_t seed_;
  std::size_t width_;
  std::size_t step_;
  Steering steering_;
  std::size_t probes_ = 0;
};

}  // namespace

SearchReport search_cells(const Targets& targets, const QueryJob& job, CellsPlan plan) {
  const auto engine = targets.reference.scan(job, targets.clustering.probes);
  Problem problem = make_problem(targets, job, *engine, targets.clustering.probes);
  const SearchReport report = CellSearch(targets, problem, plan).run();
  engine->finish();
  return report;
}

}  // namespace warpknn
