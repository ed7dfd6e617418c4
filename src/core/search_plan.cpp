#include "core/search_plan.h"

#include <algorithm>
#include <cmath>

#include "core/recall.h"

namespace warpknn {
namespace {

/// An index this small is searched exactly: one scan costs no more than a walk.
constexpr std::size_t kSmallIndex = 1024;
/// Up to this many queries leave a device idle, so what counts is how soon each ends.
constexpr std::size_t kLoneQueries = 16;
/// A filter that passes less than this share of the rows is strict.
constexpr double kStrictShare = 0.25;
/// A scan of the nearest cells needs this many cells to save work, and this many visits to each
/// to share its reads and repay its samples.
constexpr std::size_t kLeastCells = 16;
constexpr std::size_t kQueriesPerCell = 16;
/// The exact samples of such a batch compare this share of their pairs, on any route.
constexpr double kUnprunedShare = 0.6;

/// The cells that such a scan usually takes. Past 0.99, each nine of the recall doubles them.
double usual_probes(double recall) {
  return 12 * std::max(1.0, std::exp2(-std::log10(1 - recall) - 2));
}

/// The first sample of an audit, for a recall that is expected under kLooseRecall or not.
std::size_t audit_size(bool is_loose) { return is_loose ? kAuditRows / 2 : kAuditRows; }

bool is_big_batch(const Targets& targets, std::size_t queries) {
  const std::size_t cells = targets.clustering.cells;
  return cells >= kLeastCells && queries >= kLeastBatch &&
         queries * riding_probes(targets, queries) >= kQueriesPerCell * cells;
}

class Planner {
 public:
  explicit Planner(const SearchCase& given)
      : targets_(given.targets),
        index_(given.index),
        request_(given.request),
        share_(given.share) {}

  bool walks(const QueryJob& job) const {
    if (request_.method == SearchMethod::cagra) return job.output.k <= kMaxItopk;
    const std::size_t queries = job.queries.shape().rows;
    if (!may_approximate()) return false;
    const std::size_t depth = depth_for(job.output.k);
    if (!is_big(job)) return walk_pairs(queries, depth, 1) < exact_pairs(queries);
    return walk_pairs(queries, depth, kUnprunedShare) < cells_pairs(queries, job.output.k);
  }

  SearchReport run(const QueryJob& job) const {
    if (walks(job)) return walk(job, depth_for(job.output.k));
    if (may_approximate() && is_big(job)) {
      const bool is_easy = is_thin(job.queries.shape().rows, job.output.k);
      return search_cells(targets_, job, {request_.recall, is_easy, audit_size(is_easy)});
    }
    search_exactly(targets_, job);
    return {};
  }

 private:
  bool may_approximate() const {
    return request_.method == SearchMethod::automatic && request_.recall < 1 &&
           share_ >= kStrictShare;
  }

  bool is_big(const QueryJob& job) const {
    return is_big_batch(targets_, job.queries.shape().rows);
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

  /// A filter may take all its rows from the far end of that depth, where a walk misses most, so
  /// the list must then be good to twice as far.
  std::optional<std::uint32_t> list_for(std::size_t depth) const {
    return index_.calibration.choose(request_.filter != nullptr ? 2 * depth : depth,
                                     request_.recall);
  }

  bool is_thin(std::size_t queries, std::size_t depth) const {
    return index_.graph.edges.entries != nullptr && queries >= kAuditedQueries && share_ == 1 &&
           index_.calibration.allows_thin(depth, request_.recall);
  }

  double rows() const { return static_cast<double>(targets_.shape.rows); }

  /// What each route costs, in scanned pairs. A scan reads every row however few its queries are.
  double exact_pairs(std::size_t queries) const {
    return static_cast<double>(std::max(queries, targets_.traits.task_rows / 4)) * rows();
  }

  double cells_pairs(std::size_t queries, std::size_t k) const {
    const auto cells = static_cast<double>(targets_.clustering.cells);
    const std::size_t steered =
        riding_probes(targets_, queries) < kUnsteeredProbes ? kSteeringRows : 0;
    return static_cast<double>(queries) * (cells + usual_probes(request_.recall) * rows() / cells) +
           kUnprunedShare * static_cast<double>(steered + audit_size(is_thin(queries, k))) * rows();
  }

  /// Infinite if no walk would do. Its audit compares the share `unpruned` of its pairs.
  double walk_pairs(std::size_t queries, std::size_t depth, double unpruned) const {
    if (index_.graph.edges.entries == nullptr || targets_.shape.rows <= kSmallIndex)
      return HUGE_VAL;
    const auto itopk = list_for(depth);
    if (!itopk) return HUGE_VAL;
    const DeviceTraits& traits = targets_.traits;
    const double entry =
        (is_thin(queries, depth) ? 0.6 : 1) *
        (traits.walk_pairs + traits.walk_overhead / scan_cost(1, targets_.shape, traits));
    const std::size_t audited = queries < kAuditedQueries ? 0 : audit_size(is_thin(queries, depth));
    return static_cast<double>(queries) * *itopk * entry +
           unpruned * static_cast<double>(audited) * rows();
  }

  SearchReport walk(const QueryJob& job, std::size_t depth) const {
    const CagraSettings& user = request_.cagra;
    const std::uint32_t itopk = user.itopk.value_or(list_for(depth).value_or(kMaxItopk));
    const bool fixed = user.itopk || user.width || user.max_iterations;
    const std::size_t queries = job.queries.shape().rows;
    const bool thin = !fixed && is_thin(queries, depth);
    Walk walk = thin ? thin_walk(index_.graph.edges.width, targets_.shape.rows)
                     : usual_walk(itopk, targets_.shape.rows);
    if (!fixed && queries <= kLoneQueries)
      walk.width = std::max(walk.width, targets_.traits.lone_walk_width);
    walk.width = user.width.value_or(walk.width);
    walk.max_iterations = user.max_iterations.value_or(walk.max_iterations);
    if (share_ < 1) walk.trusted = std::min<std::size_t>(depth, itopk);
    walk.blocks = user.blocks;
    walk.persistent = user.persistent;

    SearchReport report = search_graph(
        targets_, job,
        {walk, request_.recall, fixed,
         audit_size(thin || index_.calibration.estimate(walk, std::min<std::size_t>(depth, itopk)) <
                                kLooseRecall)});
    report.walk.edges = std::min(report.walk.edges, index_.graph.edges.width);
    if (report.estimated)
      report.recall = index_.calibration.estimate(walk, std::min<std::size_t>(depth, itopk));
    return report;
  }

  const Targets& targets_;
  const Index& index_;
  const SearchRequest& request_;
  double share_;
};

}  // namespace

bool would_walk(const SearchCase& given, const QueryJob& job) { return Planner(given).walks(job); }

SearchReport run_cheapest(const SearchCase& given, const QueryJob& job) {
  return Planner(given).run(job);
}

}  // namespace warpknn
