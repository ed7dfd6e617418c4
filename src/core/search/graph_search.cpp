// The strategies that search the graph: one for batches that are large enough to measure their own
// recall, and one for those that must rely on the index's calibration.
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/owned_result.h"
#include "core/base/random.h"
#include "core/knn/outliers.h"
#include "core/knn/recall.h"
#include "core/search/strategies.h"

namespace warpknn {
namespace {

/// The usual beam search with a list of `itopk`, and the settings of `beam_search` that do not
/// follow from that.
BeamSearch lengthened(const BeamSearch& beam_search, std::uint32_t itopk, std::size_t rows) {
  BeamSearch longer = usual_beam(itopk, rows);
  longer.trusted = beam_search.trusted;
  longer.blocks = beam_search.blocks;
  longer.persistent = beam_search.persistent;
  return longer;
}

OwnedResult solve_subset(const Targets& targets, const QueryJob& job,
                         const std::vector<Row>& queries) {
  return search_subset(job, queries, [&](const QueryJob& some) { search_exactly(targets, some); });
}

std::size_t last_entry(const QueryJob& job, Row query) {
  return (job.output.k - 1) * job.queries.shape().rows + query;
}

bool is_usable(const QueryJob& job, Row query) {
  return job.output.idx[last_entry(job, query)] != 0;
}

/// Solves exactly the queries that a beam search left unusable, and returns their number.
std::size_t complete(const Targets& targets, const QueryJob& job) {
  std::vector<Row> unusable;
  for (Row query = 0, count = job.queries.shape().rows; query < count; ++query) {
    if (!is_usable(job, query)) unusable.push_back(query);
  }
  if (!unusable.empty())
    replace_answers(job.output, job.queries.shape().rows, unusable,
                    solve_subset(targets, job, unusable));
  return unusable.size();
}

/// The furthest distance that is a hit, for each of some exact answers.
std::vector<double> limits_of(const OwnedResult& truth, double hit_factor) {
  std::vector<double> limits(truth.shape().rows);
  for (std::size_t i = 0; i < limits.size(); ++i)
    limits[i] = truth.at(i, truth.shape().cols - 1).distance * hit_factor;
  return limits;
}

/// As `hit_limits`, by the scan that the beam search kept if there is one.
std::vector<double> solve_sample(const Targets& targets, const QueryJob& job, KnnScan* kept,
                                 const std::vector<Row>& sample) {
  if (kept == nullptr) return limits_of(solve_subset(targets, job, sample), targets.hit_factor);
  const auto rows = static_cast<Row>(targets.shape.rows);
  const auto queries = static_cast<Row>(job.queries.shape().rows);
  Problem problem = make_problem(targets, job, *kept, {{0, rows}, {0, queries}, {}});
  return hit_limits(problem, sample);
}

Recall validate_output(const Targets& targets, const QueryJob& job, const ValidatedPlan& plan,
                       KnnScan* kept) {
  const std::size_t count = job.queries.shape().rows;
  return validate_recall(plan.validation_rows, [&](std::size_t size) {
    job.workers.progress().enter("measuring recall");
    const std::vector<Row> sample =
        draw_sample(size, count, mix(mix(plan.beam_search.itopk, plan.beam_search.edges), size));
    const std::vector<double> limits = solve_sample(targets, job, kept, sample);
    return summarise(recalls_of(job.output, count, sample, limits), count);
  });
}

class BeamAnswers final : public ApproximateAnswers {
 public:
  BeamAnswers(const Targets& targets, const QueryJob& job, const ValidatedPlan& plan)
      : targets_(targets), job_(job), plan_(plan) {}

  std::size_t queries() const override { return job_.queries.shape().rows; }

  std::vector<Row> farthest(std::size_t count) override {
    return farthest_of(count, queries(),
                       [&](Row query) { return job_.output.dist[last_entry(job_, query)]; });
  }

  std::vector<double> correct(const std::vector<Row>& some) override {
    const OwnedResult truth = solve_subset(targets_, job_, some);
    std::vector<double> recalls =
        recalls_of(job_.output, queries(), some, limits_of(truth, targets_.hit_factor));
    replace_answers(job_.output, queries(), some, truth);
    return recalls;
  }

  bool improve(const Shortfall& shortfall) override {
    if (shortfall.queries.size() < kLeastBatch) return false;
    replace_answers(job_.output, queries(), shortfall.queries,
                    search_subset(job_, shortfall.queries, [&](const QueryJob& outliers) {
                      plan_.search_again(outliers, 1 - shortfall.miss_rate);
                    }));
    return true;
  }

 private:
  const Targets& targets_;
  const QueryJob& job_;
  const ValidatedPlan& plan_;
};

/// Whether a query's nearest row has several others far nearer to it than the query is. Such near
/// copies fill the candidate list and one another's edges, so the search stops at the first group
/// that it meets. Flatness may not show that, and calibration may have sampled none of them.
bool is_among_near_copies(const Index& index, const Scaling& scaling, Neighbour nearest) {
  constexpr double kTimesFarther = 3;
  constexpr std::uint32_t kEdge = 2;
  const Row other = index.graph.edges[nearest.row][std::min(kEdge, index.graph.edges.width - 1)];
  // The MIPS transform leaves every query far from every row, so this ratio says nothing there.
  if (other == nearest.row || index.metric == Metric::inner_product) return false;
  const std::size_t cols = index.rows.shape().cols;
  const Buffer<double> scratch(2 * cols);
  const double* x = index.rows.row(nearest.row, scratch.data());
  const double* y = index.rows.row(other, scratch.data() + cols);
  const auto map_of = [&](const double* row) {
    return is_angular(index.metric) ? unit_map(row, cols, index.metric) : RowMap{0, scaling.gain};
  };
  const RowMap map_x = map_of(x);
  const RowMap map_y = map_of(y);
  const Norm norm = scaling.norm();
  double sum = 0;
  for (std::size_t col = 0; col < cols; ++col) {
    const double gap = std::abs(map_x(x[col]) - map_y(y[col]));
    sum += norm == Norm::l2 ? gap * gap : norm == Norm::l1 ? gap : static_cast<double>(gap > 0);
  }
  const double apart = norm == Norm::l2 ? std::sqrt(sum) : sum;
  return scaling.mapped_distance(nearest.distance) > kTimesFarther * apart;
}

/// Takes the queries of a small batch through the stages of a schedule.
class StagedSearch {
 public:
  StagedSearch(const Targets& targets, const QueryJob& job, const CalibratedPlan& plan)
      : targets_(targets),
        job_(job),
        plan_(plan),
        count_(job.queries.shape().rows),
        waiting_(plan.stages.size() + 1) {}

  SearchReport run() {
    job_.workers.progress().enter("walking");
    std::vector<Flatness> flatness(count_);
    const std::size_t start = cheapest_start();
    BeamSearch first = beam_at(start, count_);
    first.flatness = flatness.data();
    targets_.device_index.beam_search(job_, first);
    for (Row query = 0; query < count_; ++query) judge(query, first, start, flatness[query]);
    for (std::size_t stage = start + 1; stage < plan_.stages.size(); ++stage) {
      if (!waiting_[stage].empty() && beams_are_cheaper()) search_again(stage);
    }

    std::vector<Row> left;
    for (const std::vector<Row>& queries : waiting_)
      left.insert(left.end(), queries.begin(), queries.end());
    std::sort(left.begin(), left.end());
    if (!left.empty())
      replace_answers(job_.output, count_, left, solve_subset(targets_, job_, left));
    SearchReport report;
    report.method = SearchMethod::cagra;
    report.beam_search = beam_at(start, count_);
    report.exact_rows = left.size();
    report.estimated = left.size() < count_;
    if (report.estimated) {
      report.recall = std::clamp(1 - misses_ / static_cast<double>(count_), plan_.least_recall,
                                 kBestSampledRecall);
    }
    return report;
  }

 private:
  /// The stage that all the queries take. Any will do, since each keeps all that those before it
  /// would. For a few queries, a second search costs far more than a longer first one.
  std::size_t cheapest_start() const {
    if (count_ > targets_.traits.lone_queries) return 0;
    const auto queries = static_cast<double>(count_);
    std::size_t cheapest = 0;
    double least = HUGE_VAL;
    double later = 0;
    for (std::size_t stage = plan_.stages.size(); stage-- > 0;) {
      const BeamStage& own = plan_.stages[stage];
      const double pairs = beam_pairs(targets_, queries, own.itopk) + later;
      if (pairs <= least) {
        least = pairs;
        cheapest = stage;
      }
      later += beam_pairs(targets_, queries * own.share, own.itopk);
    }
    return cheapest;
  }

  /// Keeps the answer that `beam_search` has just given at `stage`, or queues the query for a later
  /// one.
  void judge(Row query, const BeamSearch& beam_search, std::size_t stage, Flatness flatness) {
    if (!is_usable(job_, query)) return waiting_.back().push_back(query);

    if (!plan_.stages.empty() &&
        is_among_near_copies(plan_.index, targets_.device_index.scaling(), job_.output.get(query)))
      return waiting_.back().push_back(query);
    std::size_t next = stage;
    const std::size_t bin = plan_.calibration.bin_of(flatness);
    while (next < plan_.stages.size() && bin >= plan_.stages[next].bins) ++next;
    if (next > stage) return waiting_[next].push_back(query);
    const Calibration& calibration = plan_.calibration;
    misses_ += 1 - (plan_.stages.empty()
                        ? calibration.estimate_fixed(beam_search, plan_.depth, flatness)
                        : calibration.estimate_scheduled(beam_search, plan_.depth, flatness));
  }

  /// Whether the remaining stages cost less than one exact search for all the queries that wait.
  bool beams_are_cheaper() const {
    auto queries = static_cast<double>(waiting_.back().size());
    double pairs = exact_search_pairs(targets_, queries);
    for (std::size_t stage = 0; stage < plan_.stages.size(); ++stage) {
      const auto count = static_cast<double>(waiting_[stage].size());
      pairs += beam_pairs(targets_, count, plan_.stages[stage].itopk);
      queries += count;
    }
    return pairs < exact_search_pairs(targets_, queries);
  }

  /// The first beam search, with the list of `stage`, and as wide as suits this many queries.
  BeamSearch beam_at(std::size_t stage, std::size_t queries) const {
    if (plan_.stages.empty()) return plan_.beam_search;
    BeamSearch beam_search =
        lengthened(plan_.beam_search, plan_.stages[stage].itopk, targets_.shape.rows);
    if (queries <= targets_.traits.lone_queries)
      beam_search.width = std::max(
          beam_search.width, std::min(beam_search.itopk / 4, targets_.traits.lone_beam_width));
    return beam_search;
  }

  void search_again(std::size_t stage) {
    std::vector<Row> queries = std::exchange(waiting_[stage], {});
    std::sort(queries.begin(), queries.end());
    std::vector<Flatness> flatness(queries.size());
    BeamSearch beam_search = beam_at(stage, queries.size());
    beam_search.flatness = flatness.data();
    replace_answers(job_.output, count_, queries,
                    search_subset(job_, queries, [&](const QueryJob& some) {
                      targets_.device_index.beam_search(some, beam_search);
                    }));
    for (std::size_t i = 0; i < queries.size(); ++i)
      judge(queries[i], beam_search, stage, flatness[i]);
  }

  const Targets& targets_;
  const QueryJob& job_;
  const CalibratedPlan& plan_;
  std::size_t count_;
  /// The queries that are still to take each stage, and then those for exact search.
  std::vector<std::vector<Row>> waiting_;
  /// The expected sum, over the kept answers, of the share that each has missed.
  double misses_ = 0;
};

}  // namespace

SearchReport search_with_validation(const Targets& targets, const QueryJob& job,
                                    ValidatedPlan plan) {
  const std::size_t count = job.queries.shape().rows;
  SearchReport report;
  report.method = SearchMethod::cagra;
  while (true) {
    report.beam_search = plan.beam_search;
    job.workers.progress().enter("walking");
    std::unique_ptr<KnnScan> kept =
        targets.device_index.beam_search_and_keep(job, plan.beam_search);
    report.exact_rows = complete(targets, job);
    if (report.exact_rows == count) break;
    report.recall = validate_output(targets, job, plan, kept.get()).mean;
    kept.reset();
    if (plan.fixed) return report;
    if (report.recall >= plan.target) {
      BeamAnswers answers(targets, job, plan);
      correct_outliers(answers, {plan.target, targets.traits.reading_queries}, report);
      return report;
    }
    if (plan.beam_search.itopk > kMaxItopk / 2) {
      search_exactly(targets, job);
      break;
    }
    const std::uint32_t growth = plan.beam_search.edges == BeamSearch{}.edges ? 2 : 1;
    plan.beam_search =
        lengthened(plan.beam_search, growth * plan.beam_search.itopk, targets.shape.rows);
    plan.beam_search.trusted =
        std::min<std::uint32_t>(growth * plan.beam_search.trusted, kMaxItopk);
  }
  report.exact_rows = count;
  report.recall = 1;
  return report;
}

SearchReport search_by_calibration(const Targets& targets, const QueryJob& job,
                                   const CalibratedPlan& plan) {
  return StagedSearch(targets, job, plan).run();
}

}  // namespace warpknn
