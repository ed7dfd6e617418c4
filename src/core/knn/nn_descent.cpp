#include "core/knn/nn_descent.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/random.h"
#include "core/knn/outliers.h"
#include "core/knn/recall.h"

namespace warpknn {
namespace {

constexpr std::size_t kAttempts = 3;
constexpr std::size_t kMaxRounds = 40;
/// Descent has converged when this share of the entries is new.
constexpr double kConverged = 0.002;

/// Descent only reaches rows that the start has connected. With fewer probes than this, a group of
/// rows that a boundary between IVF lists has cut off could stay cut off.
constexpr std::size_t kLeastProbes = 3;

/// The recall after this many probes shows how much structure the data has. At a recall of r,
/// descent is expected to cost 1 / r^3 times the usual, but at most kStructurelessCost times.
constexpr std::size_t kPilotProbes = 4;
constexpr double kStructurelessCost = 30;

/// If a probe compares the share s of all pairs, chance alone gives a recall of s. Under this many
/// times s, the IVF lists are too poor a start for "auto".
constexpr double kLeastEnrichment = 2;

/// What descent is expected to need, before anything has been measured.
constexpr double kUsualProbes = 4;
constexpr double kUsualRounds = 1.25;

/// The share of all pairs that a probe of each row's own IVF list compares.
double own_ivf_list_share(const IvfMap& ivf_lists) {
  double pairs = 0;
  for (std::size_t ivf_list = 0; ivf_list < ivf_lists.count(); ++ivf_list)
    pairs += std::pow(ivf_lists.starts[ivf_list + 1] - ivf_lists.starts[ivf_list], 2);
  return pairs / std::pow(ivf_lists.starts.back(), 2);
}

std::size_t list_width(const DescentSettings& user, std::size_t others, std::size_t attempt) {
  const std::size_t usual = std::max<std::size_t>(others + others / 4 + 4, 24) << attempt;
  return user.intermediate_degree.value_or(std::max(usual, user.degree.value_or(0)));
}

/// One pass from empty lists to converged ones.
struct Attempt {
  std::size_t width = 0;
  std::size_t depth = 0;
  double start_recall = 0;  ///< IVF lists are scanned until the lists reach this
};

/// A join samples only a few dozen candidates, so it finds the near neighbours, and the more there
/// are to find the more is left to the start. A later attempt doubles the lists and leaves
/// everything to the start.
Attempt plan_attempt(const GraphRequest& request, const ScanSetup& setup, std::size_t number) {
  const DescentSettings& user = request.descent;
  const auto others = static_cast<double>(setup.others);
  Attempt attempt;
  attempt.width = std::min(list_width(user, setup.others, number), setup.shape.rows - 1);
  attempt.depth = std::min(user.degree.value_or(attempt.width), attempt.width);
  const double gain = number > 0 ? 1 : std::clamp(150 / others, 1.0, 4.0);
  attempt.start_recall = 1 - gain * (1 - request.recall);
  return attempt;
}

class Descent {
 public:
  Descent(const SortedRows& sorted, const GraphRequest& request)
      : request_(request),
        rows_(static_cast<double>(sorted.shape.rows)),
        attempt_(plan_attempt(request, sorted, 0)),
        scan_(sorted.start_lists(attempt_.width)),
        problem_(sorted.problem(scan_)),
        tuning_(problem_) {}

  Problem& problem() { return problem_; }

  /// Returns nothing if it gives way to exact search.
  std::optional<GraphReport> run() {
    bool reached = false;
    for (std::size_t number = 0; number < (fixed() ? 1 : kAttempts) && !reached; ++number) {
      if (number > 0) restart(number);
      if (!start()) return std::nullopt;
      const auto confirm = [&] { return validate_lists() >= request_.recall; };
      reached = finish_by_probes(confirm) || refine(confirm);
      if (!reached && over_budget()) return std::nullopt;
    }
    if (!reached && automatic()) return std::nullopt;
    if (!reached && fixed()) validate_lists();
    answer(reached || fixed());
    return report_;
  }

  DescentScan& settle() {
    start();
    refine([] { return true; });
    return scan_;
  }

 private:
  bool automatic() const { return request_.method == Method::automatic; }

  bool fixed() const { return request_.descent.is_fixed(); }

  bool over_budget() const { return automatic() && spent_pairs_ > exact_pairs_; }

  std::uint64_t next_seed() { return mix(mix(request_.seed, 1), draws_++); }

  void restart(std::size_t number) {
    attempt_ = plan_attempt(request_, problem_, number);
    problem_.progress.enter("starting lists");
    scan_.reset_lists(attempt_.width);
  }

  /// Fills the candidate lists. Returns false if exact search now looks the better choice.
  bool start() {
    // Where a few hubs are near to everything, k-means puts most rows in a few IVF lists, and
    // probing those is most of a scan.
    const double share = own_ivf_list_share(problem_.ivf_lists);
    if (automatic() && problem_.ivf_lists.count() > 1 && kUsualProbes * share > 1) return false;
    report_.probes = 0;
    if (request_.descent.start == Start::random) {
      scan_.fill_randomly(next_seed());
    } else {
      probe();
    }
    if (!tuning_.has_sample()) {
      problem_.progress.enter("pruning cells");
      if (automatic()) exact_pairs_ = exact_pairs(problem_);
      if (exact_within(kExactPremium)) return false;
      tuning_.draw(kTuningRows, next_seed());
    }
    Measurement last;
    while (report_.probes > 0 && report_.probes < problem_.probes) {
      const double recall = tuning_.measure(attempt_.depth).mean;
      if (recall >= attempt_.start_recall && report_.probes >= kLeastProbes) break;
      if (automatic() && report_.probes == 1 && recall < kLeastEnrichment * share) return false;
      if (report_.probes == kPilotProbes &&
          exact_within(kExactPremium / std::max(std::pow(recall, 3), 1 / kStructurelessCost)))
        return false;
      const Measurement now{report_.probes, 1 - recall};
      probe(unmeasured_probes(std::exchange(last, now), now));
    }
    return true;
  }

  /// The share of its neighbours that the tuning sample lacked after some probes.
  struct Measurement {
    std::size_t probes = 0;
    double missed = 1;
  };

  /// How many probes to make before the sample is measured again. Each leaves a larger share of the
  /// misses than the one before, so the start needs at least as many as the latest share suggests.
  std::size_t unmeasured_probes(Measurement before, Measurement now) const {
    if (now.probes < kPilotProbes) return 1;
    const double rate =
        std::log(before.missed / now.missed) / static_cast<double>(now.probes - before.probes);
    const double needed = std::log(now.missed / (1 - attempt_.start_recall)) / rate;
    const std::size_t most = std::min(now.probes / 2, problem_.probes - now.probes);
    if (!(needed > 1)) return 1;
    return static_cast<std::size_t>(std::min(needed, static_cast<double>(most)));
  }

  /// True under "auto" if exact search costs under `times` the usual descent.
  bool exact_within(double times) {
    if (!automatic()) return false;
    const double samples = (kTuningRows + kValidationRows) / rows_ * exact_pairs_;
    const double limit =
        times *
        (samples + descent_pairs(problem_.shape, problem_.ivf_lists.count(), problem_.traits));
    // Triangle pruning takes time for each pair of IVF lists. It seldom leaves fewer pairs than
    // hyperplane pruning, but they cost less, so it is tried only where that could decide.
    if (exact_pairs_ >= limit && exact_pairs_ < limit * problem_.traits.costs.unpruned_pair) {
      problem_.prune();
      exact_pairs_ = std::min(exact_pairs_, problem_.ivf_lists.pairs());
    }
    return exact_pairs_ < limit;
  }

  void probe(std::size_t count = 1) {
    problem_.progress.enter("starting lists");
    const auto first = static_cast<Row>(report_.probes);
    report_.probes += count;
    scan_.probe({first, static_cast<Row>(report_.probes)});
    spent_pairs_ += static_cast<double>(count) * rows_ * rows_ /
                    static_cast<double>(problem_.ivf_lists.count());
  }

  /// Under "auto", on a device where that may be the cheaper way, goes on probing for as long as
  /// the target looks nearer than the cost of one round. Returns true if it is reached and
  /// `confirm()` agrees.
  template <typename Confirm>
  bool finish_by_probes(Confirm confirm) {
    if (!automatic() || fixed() || report_.probes == 0 || !problem_.traits.finishes_by_probes)
      return false;
    const double probe_pairs = rows_ / static_cast<double>(problem_.ivf_lists.count());
    double affordable = problem_.traits.costs.round_pairs / probe_pairs;
    for (double missed = HUGE_VAL;; probe(), --affordable) {
      const Recall tuned = tuning_.measure(attempt_.depth);
      if (tuned.clears(request_.recall) && confirm()) return true;
      // Each probe leaves about the same share of the misses.
      const double before = std::exchange(missed, 1 - tuned.mean);
      const double expected = missed * std::pow(missed / before, affordable);
      if (affordable < 1 || report_.probes == problem_.probes || !(expected < 1 - request_.recall))
        return false;
    }
  }

  /// Runs at least one round. Returns true once the tuning sample has reached the target and
  /// `confirm()` agrees.
  template <typename Confirm>
  bool refine(Confirm confirm) {
    const std::size_t rounds = request_.descent.max_iterations.value_or(kMaxRounds);
    for (report_.iterations = 1;; ++report_.iterations) {
      problem_.progress.enter("descending");
      const auto fresh = static_cast<double>(scan_.descend(next_seed()));
      spent_pairs_ += rows_ * problem_.traits.costs.round_pairs;
      const bool last = report_.iterations == rounds || over_budget() ||
                        fresh <= kConverged * rows_ * static_cast<double>(attempt_.width);
      const Recall tuned = tuning_.measure(attempt_.depth);
      if ((last ? tuned.mean >= request_.recall : tuned.clears(request_.recall)) && confirm())
        return true;
      if (last) return false;
    }
  }

  double validate_lists() {
    report_.recall = tuning_.validate_lists(attempt_.depth, kValidationRows, next_seed()).mean;
    return report_.recall;
  }

  void answer(bool from_lists) {
    problem_.progress.enter("re-ranking");
    scan_.end_descent();
    std::vector<Row> left = problem_.all_rows();
    if (from_lists) {
      left = scan_.answer_from_lists(left, attempt_.depth);
    } else {
      report_.recall = 1;
    }
    report_.method = Method::descent;
    report_.degree = attempt_.depth;
    report_.intermediate_degree = attempt_.width;
    report_.exact_rows = left.size();
    const Fallbacks fallbacks = solve_rest(problem_, std::move(left));
    report_.rescanned_rows = fallbacks.rescanned;
    report_.brute_force_rows = fallbacks.brute_force;
    OutlierPlan outliers;
    outliers.target = request_.recall;
    outliers.depth = attempt_.depth;
    if (from_lists && !fixed()) correct_outliers(problem_, outliers, report_);
  }

  const GraphRequest& request_;
  double rows_;
  Attempt attempt_;
  DescentScan& scan_;
  Problem problem_;
  GraphReport report_;
  TuningSample tuning_;
  std::uint64_t draws_ = 0;
  double spent_pairs_ = 0;
  double exact_pairs_ = 0;
};

}  // namespace

double descent_pairs(Shape shape, std::size_t ivf_lists, const DeviceTraits& traits) {
  const auto rows = static_cast<double>(shape.rows);
  const double per_row = kUsualProbes * rows / static_cast<double>(ivf_lists) +
                         kUsualRounds * traits.costs.round_pairs;
  return rows * per_row + traits.costs.descent_latency / traits.costs.pair_columns(shape);
}

std::size_t longest_list(const DescentSettings& settings, std::size_t others) {
  return list_width(settings, others, settings.is_fixed() ? 0 : kAttempts - 1);
}

DeviceGraphResult graph_by_descent(const SortedRows& sorted, const GraphRequest& request) {
  Descent descent(sorted, request);
  const std::optional<GraphReport> report = descent.run();
  if (report) return {descent.problem().scan, *report};
  sorted.progress.enter("pruning cells");
  descent.problem().prune();
  return finish_exactly(descent.problem());
}

DescentScan& settle_lists(const SortedRows& sorted, const GraphRequest& request) {
  return Descent(sorted, request).settle();
}

}  // namespace warpknn
