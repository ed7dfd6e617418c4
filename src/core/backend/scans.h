// The interfaces through which the core compares queries with rows on a device.
//
// Work goes through stages, and each stage returns the interface of the next, so a step cannot be
// called before those that it needs:
//
//   DeviceDataset --partition--> GraphScan --start_lists--> DescentScan
//   DeviceIndex ----scan-------> IvfScan ----start_lists--> KnnScan
//                                either ----range_scan----> RangeScan
//
// The object that the back end handed over owns the later stages. Their data stays on the device
// from one to the next, and only `KnnScan::write` or `DescentScan::optimise_graph` takes it back.
//
// The rows that are searched are the *targets*. In a graph they are the queries too, and a row is
// never its own neighbour. Both are sorted by IVF list, and are named here by their *position* in
// that order. Vectors of positions are ascending.
//
// Every result depends only on the data and the arguments, whatever the threads do. Every call has
// finished when it returns, and reports progress often enough to be cancelled promptly.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/backend/scan_plan.h"
#include "core/base/types.h"
#include "core/metric/scaling.h"

namespace warpknn {

/// The k-means whose clusters are the IVF lists. See core/ivf/kmeans.h.
struct KmeansParams {
  std::size_t ivf_lists = 1;  ///< at most `training_rows`, and within 16 bits
  std::size_t training_rows = 1;
  std::size_t iterations = 0;
  std::size_t probes = 1;  ///< the nearest IVF lists to remember for each row; at most `ivf_lists`
  std::uint64_t seed = 0;
};

/// A probe of as many IVF lists as each query is likely to need.
///
/// An IVF list's *excess* for a query is how much higher its centre scores than the nearest centre,
/// divided by the root of the score of the last candidate that the query's answer would take. So a
/// query that is far from its neighbours, or between many centres, gets more lists.
struct ExcessProbe {
  const std::vector<Row>& queries;
  /// The lists of at most this excess are probed,
  float excess;
  /// apart from those that the ranks below this have offered already.
  Row first_rank;
};

/// The search for each query's nearest targets.
///
/// Each query has a *candidate list*, which holds the lowest scores that it has been offered, in
/// reduced precision. It also has an *answer* of `GraphOutput::others()` neighbours, with distances
/// in double. Both are sorted, and neither holds a target twice.
class KnnScan {
 public:
  virtual ~KnnScan() = default;

  /// Empties the candidate lists, and gives them a new width as `IvfScan::start_lists` does.
  virtual void reset_lists(std::size_t width) = 0;

  /// Offers each query the targets of its own IVF list at rank 0, and at each later rank those of
  /// one more near list, or of one on average. In a graph a pair may be offered both ways round.
  /// Ranks are probed in order, once after each reset, and only before any NN-descent.
  virtual void probe(Range ranks) = 0;

  /// The same by excess. No rank is probed after it. With a `first_rank` of 0 the lists may hold
  /// any rows, and only those of its queries change. Otherwise only probes by rank may have filled
  /// them.
  virtual void probe_within(const ExcessProbe& probe) = 0;

  /// The pairs that `probe_within` would compare.
  virtual double pairs_within(const ExcessProbe& probe) = 0;

  /// The excess of the IVF list that holds each row in the latest answers of `queries`, one answer
  /// after another.
  virtual std::vector<float> excesses(const std::vector<Row>& queries) = 0;

  /// `IvfMap::unpruned_lists`, by the triangle inequality and the candidates found so far.
  virtual std::vector<std::uint8_t> prune_by_triangles() = 0;

  /// The pairs that an exact scan of `queries` would compare after hyperplane pruning. Needs
  /// several IVF lists, and a norm in which `ErrorModel::prunes`.
  virtual double unpruned_pairs(const std::vector<Row>& queries) = 0;

  /// Answers `queries` from their first `depth` candidates, where `depth` is between the length of
  /// an answer and the width of the lists. Returns the queries whose answer is unusable, because
  /// the list is too short or `ErrorModel::blurs` it.
  virtual std::vector<Row> answer_from_lists(const std::vector<Row>& queries,
                                             std::size_t depth) = 0;

  /// Answers the plan's queries by a scan in reduced precision, into scratch lists of `width`
  /// slots. Their own lists stay as they are, and give the scan its first thresholds. Returns the
  /// queries for which `ErrorModel::certifies` fails. The other answers are exact.
  virtual std::vector<Row> answer_by_scan(const ScanPlan& plan, std::size_t width) = 0;

  /// Answers the plan's queries exactly, computing every pair in double.
  virtual void answer_by_brute_force(const ScanPlan& plan) = 0;

  /// The distances in the latest answers of `queries`, one answer after another.
  virtual std::vector<double> distances(const std::vector<Row>& queries) = 0;

  /// The `count` queries whose answers end farthest away. Every query must have an answer.
  virtual std::vector<Row> farthest(std::size_t count) = 0;

  /// Completes the job's output, with its column for self if it has one. Every query must have an
  /// answer.
  virtual void write() = 0;
};

/// The further steps of a graph, whose candidate lists can improve one another.
class DescentScan : public KnnScan {
 public:
  /// Fills each empty candidate list with random other rows.
  virtual void fill_randomly(std::uint64_t seed) = 0;

  /// One round of NN-descent. It joins each row with a sample of its candidates and of its reverse
  /// neighbours, and offers at least every pair with a new member to the lists of both. It reads
  /// the lists as they were when it began. Returns the number of entries that are new after it.
  virtual std::size_t descend(std::uint64_t seed) = 0;

  /// Says that no `descend` and no `probe` will follow, nor a `probe_within` that skips ranks. The
  /// device may free what only those need.
  virtual void end_descent() {}

  /// Turns the candidate lists into a search graph, as core/index/optimise.h describes, and returns
  /// its entries. `edges` is host memory. Both use the source's row numbers.
  virtual std::vector<Row> optimise_graph(ListView<Row> edges) = 0;
};

struct RadiusScan;

/// The search for every target within a radius, which is a distance of the user's metric.
class RangeScan {
 public:
  virtual ~RangeScan() = default;

  /// `IvfMap::unpruned_lists` for that radius.
  virtual std::vector<std::uint8_t> ivf_lists_within(double radius) = 0;

  /// Finds each of the plan's pairs whose distance, in double, is at most the radius.
  virtual void find_within(const RadiusScan& scan) = 0;
};

/// Queries and targets that are sorted into IVF lists. It serves one of the two kinds of search.
class IvfScan {
 public:
  virtual ~IvfScan() = default;

  /// With nothing pruned.
  virtual IvfMap ivf_lists() const = 0;

  /// Gives every query an empty candidate list. `width` is at least the length of an answer, and in
  /// a graph is less than the rows.
  virtual KnnScan& start_lists(std::size_t width) = 0;

  virtual RangeScan& range_scan() = 0;
};

/// The same, where the queries are the targets.
class GraphScan : public IvfScan {
 public:
  DescentScan& start_lists(std::size_t width) override = 0;
};

class Grouping;

/// Rows that have been checked and loaded, to be searched among themselves.
class DeviceDataset {
 public:
  virtual ~DeviceDataset() = default;

  virtual Scaling scaling() const = 0;

  /// Fills the job's output exactly and returns true, if the back end has an *exact index* for
  /// these rows, such as a k-d tree, whose search for each costs at most `most_pairs` (see
  /// CostModel).
  virtual bool graph_by_exact_index(double /*most_pairs*/) { return false; }

  /// Sorts the rows into IVF lists, which can be done only once.
  virtual GraphScan& partition(const KmeansParams& kmeans) = 0;

  /// Takes the place of `partition` for a caller that makes its own ScanPlans. Position i gets row
  /// `order[i]`, and all are in one IVF list, which is never probed or pruned.
  virtual GraphScan& arrange(const std::vector<Row>& order) = 0;

  /// As `graph_by_exact_index`, within groups of rows of few columns (core/data/grouping.h). An
  /// answer ends in `Neighbour::none()` if its group is too small.
  virtual bool grouped_graph_by_exact_index(const Grouping& /*grouping*/) { return false; }
};

}  // namespace warpknn
