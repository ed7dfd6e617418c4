// The seam: the primitives that a back end supplies and that the routes in core/ compose.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/backend/scan_plan.h"
#include "core/base/neighbours.h"
#include "core/base/types.h"
#include "core/base/workers.h"
#include "core/data/source.h"
#include "core/metric/scaling.h"

namespace warpknn {

/// What the routes need to know of a kind of device. Never depends on the number of threads.
struct DeviceTraits {
  /// The mean size of a cell that scans efficiently.
  std::size_t ivf_list_rows = 0;
  /// The most queries in a ScanTask.
  std::size_t task_rows = 0;
  /// A scanned pair costs its columns plus this many. That sum is the unit of the costs below.
  double pair_overhead = 0;
  /// One round of NN-descent costs each row as much as scanning this many pairs.
  double round_pairs = 0;
  /// What an approximate route costs at any size, in columns: launches and round trips.
  double fixed_cost = 0;
  /// A walk costs as much as scanning this many pairs for each entry of its list.
  double beam_pairs = 0;
  /// And this many columns more, which is what remains with narrow rows.
  double beam_overhead = 0;
  /// However few the walks of a call are, each entry of their list costs this many columns.
  double beam_latency = 0;
  /// A few queries end soonest if their walks expand up to this many rows at a time.
  std::uint32_t lone_beam_width = 1;
  /// Scanning a cell for this many queries costs little more than reading it.
  std::size_t queries_per_pass = 0;
  /// The host's threads have nothing to do while it works, and it writes no output before `finish`.
  bool leaves_host_idle = false;
  /// Beside the other work, a pair costs this many times as much by differences as by a product.
  double difference_cost = 1;
  /// A pair that the bisector test leaves costs this many of a plain scan.
  double unpruned_pair_cost = 1;
  /// An exact scan reads every row, and so costs as much as for this many queries at the least.
  std::size_t reading_queries = 1;
  /// What an exact search costs at any size, in columns.
  double exact_latency = 0;

  /// These traits, in units of pairs that are scanned in `norm`.
  DeviceTraits in_norm(Norm norm) const {
    DeviceTraits traits = *this;
    if (norm == Norm::l2) return traits;
    traits.fixed_cost /= difference_cost;
    traits.beam_pairs /= difference_cost;
    traits.beam_overhead /= difference_cost;
    traits.beam_latency /= difference_cost;
    traits.exact_latency /= difference_cost;
    return traits;
  }
};

/// What comparing `pairs` pairs costs, in the unit of DeviceTraits.
inline double scan_cost(double pairs, Shape shape, const DeviceTraits& traits) {
  return pairs * (static_cast<double>(shape.cols) + traits.pair_overhead);
}

/// The k-means that orders the rows.
struct KmeansParams {
  std::size_t ivf_lists = 1;      ///< at most `training_rows`, and within 16 bits
  std::size_t training_rows = 1;  ///< a Draw from all rows; the first centres are a Draw from these
  std::size_t iterations = 0;
  std::size_t probes = 1;  ///< the nearest cells to remember for each row; at most `ivf_lists`
  std::uint64_t seed = 0;
};

struct RadiusScan;

/// Some queries and the target rows that they are searched among, on one device. In a graph the
/// two are the same rows, and a row is never its own neighbour.
///
/// Each query has a *list*, of its lowest-scoring Candidates so far, and an *answer*, of
/// `GraphOutput::others()` Neighbours. Both are sorted, and neither holds a row twice. Queries and
/// targets are named by their position in cell order, and vectors of them are ascending.
///
/// Every result is a function of the data and the arguments alone, whatever the threads do. Every
/// call is finished when it returns, and reports progress often enough to be cancelled promptly.
class ScanEngine {
 public:
  virtual ~ScanEngine() = default;

  /// Gives every query an empty list of `width` >= others() slots; in a graph, fewer than the rows.
  virtual void reset_lists(std::size_t width) = 0;

  /// Offers each list the targets of that query's `rank`-th nearest cell, where rank 0 is its own,
  /// and in a graph perhaps the same pairs the other way round. Called at most once per rank after
  /// a reset, and before any descent. Only rank 0 must be exact.
  virtual void probe(std::size_t rank) = 0;

  /// Probes each of `ranks`. A back end may serve them all with one reading of the targets.
  virtual void probe_all(Range ranks) {
    for (Row rank = ranks.begin; rank < ranks.end; ++rank) probe(rank);
  }

  /// `IvfMap::unpruned_lists`, from `ErrorModel::reach` of each list's entry number others().
  virtual std::vector<std::uint8_t> prune_by_triangles() = 0;

  /// The pairs that an exact scan of `rows` would compare, once the bisector test has ruled out
  /// what their lists allow. Needs several cells, and a norm in which `ErrorModel::prunes`.
  virtual double unpruned_pairs(const std::vector<Row>& rows) = 0;

  /// Answers `rows` from the first `depth` entries of their lists, where others() <= depth <=
  /// width. Only entries that the error model cannot rule out are computed in double. Returns the
  /// rows whose answer is unusable: the list is too short, or `ErrorModel::blurs` it.
  virtual std::vector<Row> answer_from_lists(const std::vector<Row>& rows, std::size_t depth) = 0;

  /// Answers the plan's queries from scratch lists of `width` >= others() slots, filled by a
  /// filter scan. The rows' own lists stay as they are and give the scan its first thresholds.
  /// Returns the rows that `ErrorModel::certifies` does not; the other answers are exact.
  virtual std::vector<Row> answer_by_scan(const ScanPlan& plan, std::size_t width) = 0;

  /// Answers the plan's queries exactly, computing every pair in double.
  virtual void answer_by_brute_force(const ScanPlan& plan) = 0;

  /// The distances in the latest answers of `rows`: others() for each row in turn.
  virtual std::vector<double> distances(const std::vector<Row>& rows) = 0;

  /// The `count` queries whose answers end farthest away. Every query has an answer.
  virtual std::vector<Row> farthest(std::size_t count) = 0;

  /// `IvfMap::unpruned_lists` for the rows within `radius`, in the metric's distance. This and
  /// `find_within` use no lists, and no other call may follow them.
  virtual std::vector<std::uint8_t> ivf_lists_within(double radius) = 0;

  /// Finds each of the plan's pairs whose distance, in double, is at most the radius.
  virtual void find_within(const RadiusScan& scan) = 0;

  /// Completes the output, self column included. Every row has an answer by now, unless
  /// others() is 0, in which case this is the only call.
  virtual void finish() = 0;
};

/// A data set searched among itself.
class GraphEngine : public ScanEngine {
 public:
  virtual Scaling scaling() const = 0;

  /// Puts the rows in order of nearest centre, and returns `IvfMap::starts`. Called once, first.
  virtual std::vector<Row> cluster(const KmeansParams& kmeans) = 0;

  /// Fills each empty list with a Draw from the other rows, scored.
  virtual void fill_randomly(std::uint64_t seed) = 0;

  /// One round of NN-descent: joins each row with a sample of its neighbours and of the rows that
  /// list it, and offers at least the pairs with a new member to both lists. Reads the lists as
  /// they were when it began. Returns the number of entries that are new after it.
  virtual std::size_t descend(std::uint64_t seed) = 0;

  /// Turns the lists into a search graph, as core/index/optimise.h describes, and returns its
  /// entries. `edges` is host memory, and both are numbered by the source's rows. Takes the place
  /// of `finish`.
  virtual std::vector<Row> optimise_graph(ListView<Row> edges) = 0;
};

/// Everything that an engine works on. All of it outlives the engine.
struct GraphJob {
  const Source& source;
  const SampleStatistics& sample_statistics;
  GraphOutput output;
  Workers& workers;
};

/// What rows are on the device for. A `block` is targets without cells.
enum class Role { exact_graph, descent, index_build, index, block, queries };

struct Workload {
  Role role = Role::block;
  std::size_t cols = 0;
  bool single = false;  ///< stored as float
  /// The longest list, or the degree of an index.
  std::size_t width = 0;
  /// The mean number of values that a row stores, if the source is sparse.
  std::optional<std::size_t> nonzeros = std::nullopt;
};

/// In bytes.
struct DeviceMemory {
  std::size_t free = 0;     ///< within any limit that was set
  std::size_t held = 0;     ///< by the package already, and not part of `free`
  std::size_t slack = 0;    ///< what the allocator may waste
  std::size_t scratch = 0;  ///< what a call takes whatever its rows
  bool is_host = false;     ///< the routes' own arrays come out of `free` too
};

class DeviceIndex;
struct DeviceIndexJob;
class SnnEngine;
struct SnnJob;

class Backend {
 public:
  virtual ~Backend() = default;

  /// "cpu", or "cuda:" and the device's number.
  virtual std::string name() const = 0;

  virtual DeviceTraits traits() const = 0;

  virtual std::unique_ptr<Backend> clone() const = 0;

  /// Nothing if no limit is known, and then the back end never streams.
  virtual std::optional<DeviceMemory> memory() const = 0;

  /// The most that each row takes of `memory()` at any time.
  virtual std::size_t row_bytes(const Workload& workload) const = 0;

  /// Reads the source. Bad values are reported through `make_scaling` and `reject_directionless`.
  virtual std::unique_ptr<GraphEngine> load(const GraphJob& job) = 0;

  /// The same, for rows that will be searched. The result may outlive the back end.
  virtual std::unique_ptr<DeviceIndex> load(const DeviceIndexJob& job) = 0;

  /// Finds the rows that list each row.
  virtual std::unique_ptr<SnnEngine> load(const SnnJob& job) = 0;
};

}  // namespace warpknn
