// The seam for search: rows that stay on a device, and the two ways to query them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/backend/backend.h"
#include "core/backend/flatness.h"
#include "core/metric/queries.h"

namespace warpknn {

/// The longest list of a walk.
constexpr std::size_t kMaxItopk = 2048;
/// The most rows that a walk expands in one iteration.
constexpr std::size_t kMaxBeamWidth = 64;
/// The most random rows that a walk starts from.
constexpr std::size_t kMaxBeamStarts = 1024;

/// Numbered by the source's rows. A row that lists itself has no edge in that slot.
struct SearchGraph {
  /// Null if there is no graph.
  ListView<const Row> edges;
  /// Every row can be reached from one of these.
  std::vector<Row> entries;
};

/// The source and the edges outlive the DeviceIndex. The rest last only for the load.
struct DeviceIndexJob {
  const Source& source;
  const SampleStatistics& sample_statistics;
  /// A back end may put this off until a scan wants cells, if that changes no result.
  KmeansParams kmeans;
  SearchGraph graph;
  Workers& workers;
};

struct QueryJob {
  /// At least one.
  const Queries& queries;
  /// A byte for each row, 0 if it may not be returned. Null for all.
  const std::uint8_t* allowed;
  /// A row for each query, without self. At least `k` rows are allowed.
  GraphOutput output;
  Workers& workers;
};

enum class Blocks { automatic, single, multi };

/// A best-first walk of the search graph (CAGRA: Ootomo et al., arXiv 2308.15136).
///
/// Its list holds the `itopk` lowest (score, row) pairs seen so far, allowed or not. It begins
/// with the graph's entries and a fixed Draw of `starts` rows. Each iteration takes the first
/// `width` rows that it has not expanded yet, and offers the list their neighbours. It ends when
/// there is none. The allowed rows of the list are then re-ranked in double.
///
/// A query's answer depends on nothing but that query and the numbers here.
struct BeamSearch {
  std::uint32_t itopk = 0;  ///< between k and kMaxItopk; may exceed the rows
  std::uint32_t width = 0;
  std::uint32_t max_iterations = 0;
  std::uint32_t starts = 0;  ///< at most the rows, and kMaxBeamStarts
  /// The most edges of a row that it follows: see `followed_edge`.
  std::uint32_t edges = UINT32_MAX;
  /// An answer is unusable unless this many leading entries hold k allowed rows.
  std::uint32_t trusted = kMaxItopk;
  /// For calibration: a row for each query that its walk must never enter. Or null.
  const Row* hidden = nullptr;
  /// Takes the `flatness` of each query's walk. Or null.
  float* flatness = nullptr;
  /// How a GPU runs the walk. Neither changes an answer.
  Blocks blocks = Blocks::automatic;
  bool persistent = false;
};

/// The slot of the i-th edge that a walk follows, where it follows `followed` of `degree`. Each
/// half of a row's edges is ordered best first (core/index/optimise.h), so it takes the front of
/// both.
WARPKNN_SHARED constexpr std::uint32_t followed_edge(std::uint32_t i, std::uint32_t followed,
                                                     std::uint32_t degree) {
  return i < followed / 2 ? i : i - followed / 2 + degree / 2;
}

/// Never changes, as far as results show. It may be destroyed in a forked child.
class DeviceIndex {
 public:
  virtual ~DeviceIndex() = default;

  virtual Scaling scaling() const = 0;

  /// Reads the queries, orders them by nearest cell and remembers `probes` cells for each, at most
  /// `KmeansParams::ivf_lists`. With 0 probes, all targets and queries count as one cell, and
  /// neither `probe` nor `prune_by_triangles` is called. This and all of `job` outlive the engine.
  ///
  /// A query may lie far outside the range of the filter. It is then clamped, which its residual
  /// records, so that it fails its certificate.
  virtual std::unique_ptr<IvfScan> scan(const QueryJob& job, std::size_t probes) = 0;

  /// Fills the output. Needs a graph. A query whose answer is unusable, for want of trusted rows
  /// or because `ErrorModel::blurs` its list, gets index 0 in its last column.
  virtual void beam_search(const QueryJob& job, const BeamSearch& beam_search) = 0;

  /// The same, before an audit, and with no `BeamSearch::flatness`. A back end may return an
  /// engine, as from `scan` with 0 probes, that has the queries loaded already and the walk's
  /// nearest rows in their lists.
  virtual std::unique_ptr<KnnScan> beam_search_and_keep(const QueryJob& job,
                                                        const BeamSearch& settings) {
    beam_search(job, settings);
    return nullptr;
  }
};

}  // namespace warpknn
