// The three ways to answer queries: an exact scan, a scan of the nearest IVF lists, and a beam
// search of the graph. core/search/planner.h chooses among them.
//
// Each fills the job's whole output. Unless the user has fixed its numbers, an approximate one
// reaches its target, if need be by searching some or all of the queries exactly.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <vector>

#include "core/base/owned_result.h"
#include "core/data/copies.h"
#include "core/index/index.h"
#include "core/knn/exact.h"
#include "core/search/request.h"

namespace warpknn {

/// Fewer queries than this get the calibrated recall, since a validation would solve them all. From
/// this many, an exact scan also repays sorting them into IVF lists.
constexpr std::size_t kValidatedQueries = 1000;

/// Making IVF lists for one search, or scanning only the nearest, repays itself from this many
/// queries.
constexpr std::size_t kLeastBatch = 4096;

/// Loaded rows, as the strategies see them.
struct Targets {
  DeviceIndex& device_index;
  DeviceTraits traits;
  Shape shape;
  KmeansParams kmeans = {};
  double hit_factor = kHitFactor;
  /// May be null.
  const LargeGroups* copies = nullptr;
  /// If set, it is offered each exact search first, and returns whether it has filled the output.
  std::function<bool(const QueryJob&)> search_parts = nullptr;
};

/// A job that has the answers of `job`, but whose scans pass over surplus copies.
class ScanJob {
 public:
  ScanJob(const Targets& targets, const QueryJob& job) : job_(job) {
    if (targets.copies != nullptr)
      mask_ = targets.copies->without_surplus(job.output.k, job.allowed);
    if (!mask_.empty()) job_.allowed = mask_.data();
  }
  ScanJob(const ScanJob&) = delete;
  ScanJob& operator=(const ScanJob&) = delete;

  const QueryJob& get() const { return job_; }

 private:
  QueryJob job_;
  std::vector<std::uint8_t> mask_;
};

/// What the launches and round trips of an exact search cost, in the pairs of a CostModel.
inline double exact_latency_pairs(const Targets& targets) {
  return targets.traits.costs.exact_latency / targets.traits.costs.pair_columns(targets.shape);
}

/// What an exact search without any pruning costs, in the pairs of a CostModel. `queries` may be an
/// expectation. Below 1, it is then the chance that the call is made.
inline double exact_search_pairs(const Targets& targets, double queries) {
  const DeviceTraits& traits = targets.traits;
  const auto rows = static_cast<double>(targets.shape.rows);
  const double calls = std::min(queries, 1.0);
  if (queries <= 1 && traits.costs.single_exact_latency > 0) {
    return calls * (traits.costs.single_reading_queries * rows +
                    traits.costs.single_exact_latency / traits.costs.pair_columns(targets.shape));
  }
  return std::max(queries, calls * static_cast<double>(traits.reading_queries)) * rows +
         calls * exact_latency_pairs(targets);
}

/// The same for beam searches with lists of `itopk`.
inline double beam_pairs(const Targets& targets, double queries, std::size_t itopk) {
  const DeviceTraits& traits = targets.traits;
  const double pair = traits.costs.pair_columns(targets.shape);
  if (queries <= static_cast<double>(traits.lone_queries)) {
    const double entries = traits.costs.lone_entry_latency * static_cast<double>(itopk);
    return std::min(queries, 1.0) * (traits.costs.lone_beam_latency + entries) / pair;
  }
  const double entry =
      std::max(queries * (traits.costs.beam_pairs + traits.costs.beam_overhead / pair),
               std::min(queries, 1.0) * traits.costs.beam_latency / pair);
  return entry * static_cast<double>(itopk);
}

/// The same for ranking the IVF lists, and scanning this many `probes` of the mean size for each
/// query.
inline double probe_pairs(const Targets& targets, double queries, double probes) {
  const auto ivf_lists = static_cast<double>(targets.kmeans.ivf_lists);
  const double list_rows = static_cast<double>(targets.shape.rows) / ivf_lists;
  return queries * (ivf_lists + probes * list_rows * targets.traits.costs.unpruned_pair);
}

/// The Problem of a job whose candidate lists are `lists`.
Problem make_problem(const Targets& targets, const QueryJob& job, KnnScan& lists, IvfMap ivf_lists);

/// Reads every query, and so throws for an invalid one. This is for a search that has nothing to
/// find, where no strategy would read them.
void read_all(const Queries& queries, Workers& workers);

/// The answers of ascending `queries`, as `search(job)` gives them.
template <typename Search>
OwnedResult search_subset(const QueryJob& job, const std::vector<Row>& queries, Search search) {
  OwnedResult found({queries.size(), job.output.k});
  search(QueryJob{job.queries.subset(queries), job.allowed, found.output(), job.workers});
  return found;
}

/// Overwrites the answers of some ascending `queries`, of the `count` that `output` has, with the
/// rows of `found`.
void replace_answers(GraphOutput output, std::size_t count, const std::vector<Row>& queries,
                     const OwnedResult& found);

void search_exactly(const Targets& targets, const QueryJob& job);

/// How many ranks of IVF lists `queries` can probe for little more than one reading of the targets.
std::size_t batched_probes(const Targets& targets, std::size_t queries);

struct IvfPlan {
  double target;
  /// The recall is likely to end under kLooseRecall.
  bool is_loose;
  /// As in ValidatedPlan.
  std::size_t validation_rows;
  /// What it usually costs beside its exact samples, in scanned pairs.
  double probed_pairs;
};

/// Scans as many IVF lists as reach the target, or searches exactly if pruning makes that nearly as
/// cheap.
SearchReport search_ivf(const Targets& targets, const QueryJob& job, IvfPlan plan);

struct ValidatedPlan {
  /// The first beam search.
  BeamSearch beam_search;
  double target;
  /// The user has fixed its numbers, so no other beam search may follow.
  bool fixed;
  /// The queries that a validation begins with.
  std::size_t validation_rows;
  /// Answers a batch of outliers by whichever strategy is cheapest for them and a higher `target`.
  std::function<void(const QueryJob& outliers, double target)> search_again;
};

/// For at least kValidatedQueries. Searches, validates, and searches again with longer lists until
/// it reaches the target. Queries whose answers are unusable are solved exactly.
SearchReport search_with_validation(const Targets& targets, const QueryJob& job,
                                    ValidatedPlan plan);

struct CalibratedPlan {
  /// The first beam search. Unless the stages are empty, it has the list of the first.
  BeamSearch beam_search;
  /// If there are none, `beam_search` runs once and every usable answer is kept.
  const std::vector<BeamStage>& stages;
  const Index& index;
  const Calibration& calibration;
  /// The `k` at which calibration is read, which a filter makes larger than the job's.
  std::size_t depth;
  /// What the stages reach on average, and so the least that is reported. 0 if there are none.
  double least_recall;
};

/// For fewer queries. Takes each through the stages (see BeamSchedule), and estimates the recall.
SearchReport search_by_calibration(const Targets& targets, const QueryJob& job,
                                   const CalibratedPlan& plan);

}  // namespace warpknn
