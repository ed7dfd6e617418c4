#include "core/search/planner.h"

#include <algorithm>
#include <cmath>

#include "core/knn/recall.h"

namespace warpknn {
namespace {

/// An index this small is searched exactly: one scan costs no more than a beam search.
constexpr std::size_t kSmallIndex = 1024;
/// A filter that passes less than this share of the rows is searched exactly, since a beam search
/// would spend most of its list on rows that it may not return.
constexpr double kStrictShare = 0.25;
/// A scan of the nearest IVF lists needs this many IVF lists to save work, and this many probing
/// queries for each, so that they share its reading and repay the exact samples.
constexpr std::size_t kLeastIvfLists = 16;
constexpr std::size_t kQueriesPerIvfList = 16;
/// The exact samples of such a batch compare this share of their pairs, on any strategy.
constexpr double kUnprunedShare = 0.6;

/// Rows that are hard for a beam search are hard for such a scan too. It costs about this many
/// probes for each entry of the list that a beam search would need.
constexpr double kProbesPerEntry = 2;
/// The steps around its second probe wait as long as this many exact searches do.
constexpr double kSecondProbeCalls = 6;

/// The IVF lists that it usually probes, where no calibration tells. They double from a recall of
/// 0.9 to 0.99, and again with each further nine.
double usual_probes(double recall) { return 4 * std::exp2(-std::log10(1 - recall)); }

/// The first sample of a validation, for a recall that is expected under kLooseRecall or not.
std::size_t validation_size(bool is_loose) {
  return is_loose ? kValidationRows / 2 : kValidationRows;
}

class Planner {
 public:
  Planner(const SearchCase& given, const QueryJob& job)
      : targets_(given.targets),
        index_(given.index),
        calibration_(given.calibration),
        request_(given.request),
        share_(given.share),
        given_cols_(given.cols),
        job_(job),
        queries_(job.queries.shape().rows),
        depth_(depth_for(job.output.k)) {
    if (may_use_graph() && !is_validated() && !is_fixed())
      schedule_ = calibration_().schedule(calibrated_k(), request_.recall);
  }

  bool uses_graph() const {
    if (!may_use_graph()) return false;
    if (request_.method == SearchMethod::cagra) return true;
    const double pairs = is_validated() ? validated_search_pairs() : scheduled_search_pairs();
    const bool beats_scan = is_big()
                                ? pairs < ivf_lists_pairs()
                                : kExactPremium * pairs < exact_search_pairs(targets_, queries());
    if (!beats_scan) return false;
    // An exact search offers its index no more than a scan of every row.
    const double most_pairs = std::min(kExactPremium * pairs / queries(), rows());
    return !targets_.device_index.has_exact_index(most_pairs, job_.workers);
  }

  SearchReport run() const {
    if (uses_graph()) {
      SearchReport report = is_validated() ? validated_search() : calibrated_search();
      report.beam_search.edges = std::min(report.beam_search.edges, index_.graph.edges.width);
      return report;
    }
    if (may_approximate() && is_big()) {
      const double most_pairs = kExactPremium * ivf_lists_pairs() / queries();
      if (targets_.device_index.search_by_exact_index(ScanJob(targets_, job_).get(), most_pairs))
        return {};
      if (kExactPremium * (ivf_lists_pairs() + second_probe_pairs()) <
          exact_search_pairs(targets_, queries())) {
        return search_ivf(
            targets_, job_,
            {request_.recall, is_loose(), validation_size(is_loose()), probed_pairs()});
      }
    }
    search_exactly(targets_, job_);
    return {};
  }

 private:
  /// Whether a scan of IVF lists, which stops a little over its target, stays under kLooseRecall.
  bool is_loose() const { return request_.recall <= kLooseRecall - kLooseTolerance; }

  bool may_approximate() const {
    return share_ >= kStrictShare &&
           allows_approximation(request_, given_cols_, targets_.device_index.scaling().metric);
  }

  bool has_graph() const { return index_.graph.edges.entries != nullptr; }
  bool may_use_graph() const {
    if (request_.method == SearchMethod::cagra) return job_.output.k <= kMaxItopk;
    return has_graph() && may_approximate() && targets_.shape.rows > kSmallIndex;
  }
  bool is_big() const { return is_big_batch(targets_, queries_); }
  bool is_validated() const { return queries_ >= kValidatedQueries; }

  bool is_fixed() const { return request_.cagra.is_fixed(); }

  bool is_half_degree() const {
    return has_graph() && is_validated() && share_ == 1 && !is_fixed() &&
           calibration_().allows_half_degree(depth_, request_.recall);
  }

  /// How far down a list the k-th allowed row usually lies, at three standard deviations. If it
  /// lies further for some query, the filter is clustered there, and that query is solved exactly.
  /// So is one that reaches far past what calibration has measured.
  std::size_t depth_for(std::size_t k) const {
    const auto wanted = static_cast<double>(k);
    const double depth = std::ceil((wanted + 3 * std::sqrt(wanted * (1 - share_))) / share_);
    return std::min(
        {static_cast<std::size_t>(depth), std::max(kCalibratedK, 2 * k), targets_.shape.rows});
  }

  /// A filter may take all its rows from the far end of that depth, where a beam search misses
  /// most, so the list must then be good to twice as far.
  std::size_t calibrated_k() const { return request_.filter != nullptr ? 2 * depth_ : depth_; }

  /// The list that suits queries like the rows.
  std::optional<std::uint32_t> usual_list() const {
    return calibration_().choose(calibrated_k(), request_.recall);
  }

  double rows() const { return static_cast<double>(targets_.shape.rows); }
  double queries() const { return static_cast<double>(queries_); }

  std::optional<double> calibrated_probes() const {
    const auto itopk = may_use_graph() ? usual_list() : std::nullopt;
    return itopk ? std::optional(kProbesPerEntry * *itopk) : std::nullopt;
  }

  /// What each strategy costs, in scanned pairs.
  double probed_pairs() const {
    return probe_pairs(targets_, queries(),
                       calibrated_probes().value_or(usual_probes(request_.recall)));
  }

  /// The launches and round trips of a second probe, where calibration foresees one.
  double second_probe_pairs() const {
    if (calibrated_probes().value_or(0) <= static_cast<double>(batched_probes(targets_, queries_)))
      return 0;
    return kSecondProbeCalls * exact_latency_pairs(targets_);
  }

  double ivf_lists_pairs() const {
    return probed_pairs() +
           kUnprunedShare * static_cast<double>(validation_size(is_loose())) * rows();
  }

  /// Infinite if no beam search would do.
  double validated_search_pairs() const {
    const auto itopk = usual_list();
    if (!itopk) return HUGE_VAL;
    const double solved = static_cast<double>(validation_size(is_half_degree())) +
                          queries() * calibration_().exact_share();
    return (is_half_degree() ? 0.6 : 1) * beam_pairs(targets_, queries(), *itopk) +
           (is_big() ? kUnprunedShare * solved * rows() : exact_search_pairs(targets_, solved));
  }

  /// The queries that the first stage does not answer take the others, or else one exact search.
  double scheduled_search_pairs() const {
    if (schedule_.stages.empty()) return HUGE_VAL;
    double left = queries() * schedule_.exact_share;
    double rest = exact_search_pairs(targets_, left);
    for (auto stage = schedule_.stages.begin() + 1; stage != schedule_.stages.end(); ++stage) {
      rest += beam_pairs(targets_, queries() * stage->share, stage->itopk);
      left += queries() * stage->share;
    }
    return beam_pairs(targets_, queries(), schedule_.stages[0].itopk) +
           std::min(rest, exact_search_pairs(targets_, left));
  }

  /// `beam_search`, with what the user has chosen.
  BeamSearch as_requested(BeamSearch beam_search) const {
    const CagraSettings& user = request_.cagra;
    beam_search.width = user.width.value_or(beam_search.width);
    beam_search.max_iterations = user.max_iterations.value_or(beam_search.max_iterations);
    if (share_ < 1) beam_search.trusted = std::min<std::size_t>(depth_, beam_search.itopk);
    beam_search.blocks = user.blocks;
    beam_search.persistent = user.persistent;
    return beam_search;
  }

  BeamSearch usual_or_fixed_beam() const {
    const std::uint32_t itopk = request_.cagra.itopk.value_or(usual_list().value_or(kMaxItopk));
    return as_requested(usual_beam(itopk, targets_.shape.rows));
  }

  SearchReport validated_search() const {
    const BeamSearch beam_search =
        is_half_degree()
            ? as_requested(half_degree_beam(index_.graph.edges.width, targets_.shape.rows))
            : usual_or_fixed_beam();
    const std::size_t depth = std::min<std::size_t>(depth_, beam_search.itopk);
    const bool is_loose =
        is_half_degree() || calibration_().usual_recall(beam_search.itopk, depth) < kLooseRecall;
    const auto search_again = [&](const QueryJob& outliers, double target) {
      SearchRequest request = request_;
      request.method = SearchMethod::automatic;
      request.recall = target;
      run_cheapest({targets_, index_, calibration_, request, share_, given_cols_}, outliers);
    };
    return search_with_validation(
        targets_, job_,
        {beam_search, request_.recall, is_fixed(), validation_size(is_loose), search_again});
  }

  SearchReport calibrated_search() const {
    if (is_fixed()) {
      const BeamSearch beam_search = usual_or_fixed_beam();
      const std::size_t depth = std::min<std::size_t>(depth_, beam_search.itopk);
      return search_by_calibration(targets_, job_,
                                   {beam_search, {}, index_, calibration_(), depth, 0});
    }
    if (schedule_.stages.empty()) {
      search_exactly(targets_, job_);
      SearchReport report;
      report.method = SearchMethod::cagra;
      report.beam_search = as_requested({});
      report.exact_rows = queries_;
      return report;
    }
    const BeamSearch beam_search =
        as_requested(usual_beam(schedule_.stages[0].itopk, targets_.shape.rows));
    return search_by_calibration(
        targets_, job_,
        {beam_search, schedule_.stages, index_, calibration_(), calibrated_k(), request_.recall});
  }

  const Targets& targets_;
  const Index& index_;
  const std::function<const Calibration&()>& calibration_;
  const SearchRequest& request_;
  double share_;
  std::size_t given_cols_;
  const QueryJob& job_;
  std::size_t queries_;
  std::size_t depth_;
  /// Only for a batch that is too small for a validation sample.
  BeamSchedule schedule_;
};

}  // namespace

bool may_choose_graph(Shape shape, Metric metric) {
  return shape.rows > kSmallIndex && !has_few_columns(shape.cols, metric);
}

bool is_big_batch(const Targets& targets, std::size_t queries) {
  const std::size_t ivf_lists = targets.kmeans.ivf_lists;
  return ivf_lists >= kLeastIvfLists && queries >= kLeastBatch &&
         queries * batched_probes(targets, queries) >= kQueriesPerIvfList * ivf_lists;
}

bool would_use_graph(const SearchCase& given, const QueryJob& job) {
  return Planner(given, job).uses_graph();
}

SearchReport run_cheapest(const SearchCase& given, const QueryJob& job) {
  return Planner(given, job).run();
}

}  // namespace warpknn
