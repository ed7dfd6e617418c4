#include "core/batched/list_search.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

#include "core/base/loops.h"
#include "core/base/random.h"
#include "core/base/row_sets.h"
#include "core/batched/routing.h"
#include "core/knn/excess.h"
#include "core/knn/graph.h"
#include "core/knn/outliers.h"
#include "core/knn/recall.h"

namespace warpknn {
namespace {

constexpr std::size_t kTrainingRowsPerList = 128;
/// The queries from which the cost of a probe is estimated.
constexpr std::size_t kCostedQueries = 256;
/// The share of the misses that the target allows which the unvisited lists may cause, in each
/// attempt. A first one that aimed at the target itself would leave many outliers to correct.
constexpr std::array<double, 3> kProbingLosses = {0.8, 0.3, 0.05};
using RowsByList = std::vector<std::vector<Row>>;

/// Replaces the answers of ascending `numbers` by exact ones, from every block of the rows.
void scan_every_row(const ListSearchJob& job, BatchedScan& scan, const std::vector<Row>& numbers) {
  if (numbers.empty()) return;
  job.workers.progress().enter("scanning");
  job.nearest.clear(numbers, job.workers);
  scan.scan(job.source, job.stats, job.rows, {job.queries, numbers, job.nearest});
}

IvfRouter train_router(const ListSearchJob& job, const Queries& rows, std::size_t ivf_lists) {
  const BatchedSpace space{*job.plan.lists, job.stats, job.scaling, job.workers};
  std::vector<Row> training =
      draw_sample(ivf_lists * kTrainingRowsPerList, job.rows.size(), job.seed);
  for (Row& row : training) row = job.rows[row];
  return {space, train_centres(space, rows, training, ivf_lists)};
}

/// The exact neighbours of some ascending queries.
class Solved {
 public:
  Solved(const ListSearchJob& job, std::vector<Row> numbers)
      : numbers_(std::move(numbers)),
        truth_(job.plan.lists->search(job.source, job.stats, job.rows, job.queries.subset(numbers_),
                                      job.nearest.width())) {}

  const Neighbour* operator()(Row query) const {
    return truth_[std::lower_bound(numbers_.begin(), numbers_.end(), query) - numbers_.begin()];
  }

 private:
  std::vector<Row> numbers_;
  Nearest truth_;
};

class ListSearch final : public ApproximateAnswers {
 public:
  ListSearch(const ListSearchJob& job, const ListDescent* descent, const ListCosts& costs,
             std::size_t ivf_lists)
      : job_(job),
        descent_(descent),
        costs_(costs),
        rows_(job.source, {job.scaling, std::nullopt}),
        everyone_(count_up(job.queries.shape().rows)),
        router_(train_router(job, rows_, ivf_lists)),
        list_of_(router_.own_lists(rows_, job.rows)),
        members_(by_list(job.rows, list_of_)) {}

  /// Returns nothing if the lists turn out to save no work.
  std::optional<ListSearchReport> run() {
    ListSearchReport report;
    if (job_.target == 1 || !approximate(report)) {
      if (!finish_exactly()) return std::nullopt;
      report = {};
    }
    report.ivf_lists = members_.size();
    return report;
  }

  std::size_t queries() const override { return everyone_.size(); }

  std::vector<Row> farthest(std::size_t count) override {
    return farthest_of(count, queries(), [&](Row query) { return last_of(query).distance; });
  }

  std::vector<double> correct(const std::vector<Row>& numbers) override {
    const Solved truth(job_, numbers);
    std::vector<double> recalls = recalls_against(truth, numbers);
    job_.nearest.clear(numbers, job_.workers);
    for (const Row query : numbers)
      job_.nearest.merge(query, {truth(query), truth(query) + job_.nearest.width()});
    return recalls;
  }

  bool improve(const Shortfall& shortfall) override {
    const std::vector<Row>& sample = shortfall.sample;
    const std::vector<float> ratios =
        ratios_of(sample, [&](Row query) { return job_.nearest[query]; });
    const float ratio = std::max(needed_ratio(ratios, 1 - shortfall.miss_rate), reached_);
    if (!is_far_cheaper(probe_cost(sample, reach(0, ratio, true)), costs_.every_row()))
      return false;
    job_.nearest.clear(shortfall.queries, job_.workers);
    probe(shortfall.queries, reach(0, ratio, true));
    complete(shortfall.queries);
    return true;
  }

 private:
  Progress& progress() const { return job_.workers.progress(); }

  RowsByList by_list(const std::vector<Row>& numbers, const std::vector<Row>& own_lists) const {
    RowsByList lists(router_.ivf_lists());
    for_each_in_turn(numbers.size(), progress(),
                     [&](std::size_t i) { lists[own_lists[i]].push_back(numbers[i]); });
    return lists;
  }

  /// Searches an IVF list for ascending queries, none of which has visited it before.
  void scan(std::size_t ivf_list, const std::vector<Row>& numbers) {
    if (numbers.empty()) return;
    progress().enter("scanning cells");
    job_.plan.lists->scan(job_.source, job_.stats, members_[ivf_list],
                          {job_.queries, numbers, job_.nearest});
  }

  /// Leaves every query with only its neighbours in its own list, which are exact unless `descent`
  /// finds them.
  void search_own_lists(const ListDescent* descent) {
    job_.nearest.clear(everyone_, job_.workers);
    const RowsByList visitors =
        job_.is_graph ? members_ : by_list(everyone_, router_.own_lists(job_.queries, everyone_));
    for (std::size_t ivf_list = 0; ivf_list < visitors.size(); ++ivf_list) {
      if (descent == nullptr || !descent->descend(members_[ivf_list]))
        scan(ivf_list, visitors[ivf_list]);
    }
  }

  /// A Reach whose radii are those of the neighbours found so far.
  Reach reach(float above, float most, bool includes_own) const {
    return {above, most, [this](Row query) { return last_of(query).distance; }, includes_own};
  }

  /// What `probe` would cost for each query like these.
  double probe_cost(const std::vector<Row>& sample, const Reach& reach) const {
    double cost = 0;
    const std::size_t readings = router_.route(job_.queries, sample, reach, [&](Row, Row ivf_list) {
      cost += costs_.list(members_[ivf_list].size());
    });
    cost += static_cast<double>(readings) * costs_.reading();
    return cost / static_cast<double>(sample.size());
  }

  /// Searches the lists that some ascending queries reach. Returns the number of visits.
  std::size_t probe(const std::vector<Row>& numbers, const Reach& reach) {
    RowsByList waiting(members_.size());
    const auto scan_waiting = [&] {
      for (std::size_t ivf_list = 0; ivf_list < waiting.size(); ++ivf_list) {
        std::vector<Row> visitors = std::exchange(waiting[ivf_list], {});
        std::sort(visitors.begin(), visitors.end());
        scan(ivf_list, visitors);
      }
    };
    const std::size_t most_waiting = kWaitingVisits * std::max(job_.rows.size(), queries());
    std::size_t visits = 0;
    router_.route(job_.queries, numbers, reach, [&](Row query, Row ivf_list) {
      waiting[ivf_list].push_back(query);
      if (++visits % most_waiting == 0) scan_waiting();
    });
    scan_waiting();
    return visits;
  }

  /// Returns false if it would cost less to scan every row.
  bool finish_exactly() {
    if (descent_ != nullptr) reached_ = 0;
    if (reached_ == 0) search_own_lists(nullptr);
    const Reach rest = reach(reached_, HUGE_VALF, false);
    const std::vector<Row> sample = draw_sample(kCostedQueries, queries(), job_.seed);
    if (probe_cost(sample, rest) >= costs_.every_row()) return false;
    probe(everyone_, rest);
    return true;
  }

  /// Returns false if the target is out of reach, or would take about as much as exact search.
  bool approximate(ListSearchReport& report) {
    progress().enter("measuring recall");
    // The first validation sample shares the tuning sample's pass over the rows.
    const std::vector<Row> sample = draw(job_.plan.sample_queries(), 0);
    const Solved first(job_, joined(sample, draw(job_.plan.sample_queries(), 1)));
    const std::vector<float> ratios = ratios_of(sample, std::cref(first));
    const bool is_fixed = descent_ != nullptr && descent_->is_fixed;
    if (descent_ != nullptr) search_own_lists(descent_);
    std::size_t visits = descent_ != nullptr ? queries() : 0;
    for (std::size_t attempt = 0; attempt < kProbingLosses.size(); ++attempt) {
      const float ratio = needed_ratio(ratios, 1 - kProbingLosses[attempt] * (1 - job_.target));
      if (ratio <= reached_) continue;
      const Reach further = reach(reached_, ratio, visits == 0);
      if (descent_ == nullptr && is_exact_about_as_cheap(sample, first, further)) return false;
      visits += probe(everyone_, further);
      reached_ = ratio;
      report.recall = validate(attempt + 1, attempt == 0 ? &first : nullptr).mean;
      if (report.recall < job_.target && !is_fixed) continue;
      report.is_exact = false;
      report.probes = ceil_div(visits, queries());
      report.exact_rows = complete(everyone_);
      if (!is_fixed) correct_outliers(*this, {job_.target, job_.plan.sample_queries()}, report);
      return true;
    }
    return false;
  }

  /// Whether it would cost little more to go on to exact answers than to probe `further`.
  bool is_exact_about_as_cheap(const std::vector<Row>& sample, const Solved& truth,
                               const Reach& further) const {
    Reach rest = further;
    rest.most = HUGE_VALF;
    rest.radius = [&](Row query) { return truth(query)[job_.nearest.width() - 1].distance; };
    return std::min(probe_cost(sample, rest), costs_.every_row()) <
           kExactPremium * probe_cost(sample, further);
  }

  /// The neighbours of `query` that count towards its recall, of those `found`.
  std::vector<Neighbour> counted(const Neighbour* found, Row query) const {
    std::vector<Neighbour> answer(found, found + job_.nearest.width());
    return job_.is_graph ? without_self(std::move(answer), query) : answer;
  }

  /// NN-descent never lists a row as its own neighbour, so it may leave one more slot empty.
  Neighbour last_of(Row query) const {
    const Neighbour* const found = job_.nearest[query];
    const Neighbour* const last = found + job_.nearest.width() - 1;
    const auto is_self = [&](Neighbour one) { return one.row == query; };
    return job_.is_graph && std::none_of(found, last, is_self) ? last[-1] : *last;
  }

  /// The ratio of the list of each counted neighbour in `answer_of` each query of the sample.
  std::vector<float> ratios_of(const std::vector<Row>& sample,
                               const std::function<const Neighbour*(Row)>& answer_of) const {
    const std::vector<float> table = router_.ratios(job_.queries, sample);
    std::vector<float> ratios;
    for_each_in_turn(sample.size(), progress(), [&](std::size_t i) {
      for (const Neighbour one : counted(answer_of(sample[i]), sample[i])) {
        const auto place = std::lower_bound(job_.rows.begin(), job_.rows.end(), one.row);
        ratios.push_back(table[i * members_.size() + list_of_[place - job_.rows.begin()]]);
      }
    });
    return ratios;
  }

  /// The ratio to probe to for a recall of `target`, given `ratios_of` a sample's exact answers.
  float needed_ratio(const std::vector<float>& ratios, double target) const {
    return needed_excess({queries(), job_.nearest.width() - (job_.is_graph ? 1 : 0)}, ratios,
                         target);
  }

  /// A query with too few neighbours counts as perfect, since `complete` solves it exactly.
  std::vector<double> recalls_against(const Solved& truth, const std::vector<Row>& numbers) const {
    std::vector<double> recalls(numbers.size(), 1);
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      if (!last_of(numbers[i]).exists()) continue;
      std::vector<double> found;
      for (const Neighbour one : counted(job_.nearest[numbers[i]], numbers[i]))
        found.push_back(one.distance);
      const double limit = counted(truth(numbers[i]), numbers[i]).back().distance * job_.hit_factor;
      recalls[i] = row_recall(found.data(), found.size(), limit);
    }
    return recalls;
  }

  /// Up to `size` queries. Round 0 tunes, and each later one validates an attempt.
  std::vector<Row> draw(std::size_t size, std::size_t round) const {
    return draw_sample(size, queries(), mix(mix(job_.seed, round), size));
  }

  /// `known` has the round's first sample, or is null.
  Recall validate(std::size_t round, const Solved* known) const {
    progress().enter("measuring recall");
    return validate_recall(job_.plan.sample_queries(), [&](std::size_t size) {
      const std::vector<Row> sample = draw(size, round);
      const Solved* const truth = std::exchange(known, nullptr);
      return summarise(truth != nullptr ? recalls_against(*truth, sample)
                                        : recalls_against(Solved(job_, sample), sample),
                       queries());
    });
  }

  /// Solves those of the queries that have too few neighbours, and returns their number.
  std::size_t complete(const std::vector<Row>& numbers) {
    std::vector<Row> left;
    for_each_in_turn(numbers.size(), progress(), [&](std::size_t i) {
      if (!last_of(numbers[i]).exists()) left.push_back(numbers[i]);
    });
    scan_every_row(job_, *job_.plan.lists, left);
    return left.size();
  }

  const ListSearchJob& job_;
  const ListDescent* descent_;
  ListCosts costs_;
  /// The whole source.
  Queries rows_;
  std::vector<Row> everyone_;
  IvfRouter router_;
  /// The own list of each of the job's rows in turn.
  std::vector<Row> list_of_;
  RowsByList members_;
  /// Every query has visited the lists up to this ratio.
  float reached_ = 0;
};

/// Returns nothing if lists would save no work.
std::optional<ListSearchReport> try_lists(const ListSearchJob& job, const ListDescent* descent) {
  if (!job.plan.lists) return std::nullopt;
  const ListCosts costs(job.plan, job.source, job.stats, job.queries.source());
  const std::size_t count = descent != nullptr ? costs.whole_lists(descent->list_rows)
                                               : costs.repaying_lists(job.target == 1);
  if (count == 0) return std::nullopt;
  return ListSearch(job, descent, costs, count).run();
}

}  // namespace

ListSearchReport search_lists(const ListSearchJob& job, const ListDescent* descent) {
  if (const std::optional<ListSearchReport> report = try_lists(job, descent)) return *report;
  scan_every_row(job, job.plan.blocks, count_up(job.queries.shape().rows));
  return {};
}

}  // namespace warpknn
