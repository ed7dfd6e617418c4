// What a device must implement. The CPU and CUDA back ends each supply one Backend, and the
// strategies in core/ are written against it alone, so both devices run the same logic.
//
// A Backend says what its device has room for, and loads rows on to it. What it returns has an
// interface for each algorithm: core/backend/scans.h for graphs and radius search,
// core/backend/device_index.h for queries, core/graph/snn.h for shared neighbours, and
// core/layout/device_layout.h for layouts.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/backend/scans.h"
#include "core/backend/traits.h"
#include "core/base/neighbours.h"
#include "core/base/workers.h"
#include "core/data/sparse.h"

namespace warpknn {

/// What a graph is built from, and where it goes. All of it outlives the DeviceDataset.
struct GraphJob {
  const Source& source;
  const SampleStatistics& sample_statistics;
  GraphOutput output;
  Workers& workers;
};

/// What rows are loaded for, which decides how much memory each takes. A `block` is some of the
/// rows of a batched scan, which are searched without IVF lists.
enum class Role { exact_graph, descent, index_build, index, block, queries };

struct Workload {
  Role role = Role::block;
  std::size_t cols = 0;
  ValueType type = ValueType::float64;
  /// The longest list, or the degree of an index.
  std::size_t width = 0;
  /// The mean number of values that a row stores, if the source is sparse.
  std::optional<std::size_t> nonzeros = std::nullopt;

  /// The rows of `source`, stored as `type`.
  static Workload of(Role role, const Source& source, ValueType type, std::size_t width = 0) {
    return {role, source.shape().cols, type, width, mean_nonzeros(source)};
  }

  /// Queries like these, with `k` neighbours each. They are always dense, and held as doubles.
  static Workload queries(Shape shape, std::size_t k) {
    return {Role::queries, shape.cols, ValueType::float64, k};
  }
};

/// The state of a device's memory, in bytes.
struct DeviceMemory {
  std::size_t free = 0;     ///< within any limit that was set
  std::size_t held = 0;     ///< by the package already, and not part of `free`
  std::size_t slack = 0;    ///< what the allocator may waste
  std::size_t scratch = 0;  ///< what a call takes whatever its rows
  bool is_host = false;     ///< the strategies' own arrays come out of `free` too
};

/// Rows that are to be searched exactly, for this many `neighbours` in all.
struct ExactIndexCase {
  const Source& source;
  Metric metric;
  std::size_t neighbours;
  Workers& workers;
};

class DeviceIndex;
struct DeviceIndexJob;
class SnnCounter;
struct SnnJob;
class DeviceLayout;
struct LayoutJob;
class WeightedGraph;
struct LeidenJob;

class Backend {
 public:
  virtual ~Backend() = default;

  /// "cpu", or "cuda:" and the device's number.
  virtual std::string name() const = 0;

  virtual DeviceTraits traits() const = 0;

  virtual std::unique_ptr<Backend> clone() const = 0;

  /// A clone for work beside `bytes` that the caller has loaded. It differs only on a back end
  /// whose `memory()` does not see what is loaded.
  virtual std::unique_ptr<Backend> clone_beside(std::size_t /*bytes*/) const { return clone(); }

  /// Returns `nullopt` if no limit is known, and then every job is taken to fit.
  virtual std::optional<DeviceMemory> memory() const = 0;

  /// The most that each row takes of `memory()` at any time.
  virtual std::size_t row_bytes(const Workload& workload) const = 0;

  /// Reads the source. Bad values are reported through `make_scaling` and `reject_directionless`.
  virtual std::unique_ptr<DeviceDataset> load(const GraphJob& job) = 0;

  /// The same, for rows that will be searched. The result may outlive the back end.
  virtual std::unique_ptr<DeviceIndex> load(const DeviceIndexJob& job) = 0;

  /// Loads a graph and finds its reverse neighbours, ready to count shared neighbours.
  virtual std::unique_ptr<SnnCounter> load(const SnnJob& job) = 0;

  /// Loads a graph and weights its edges, ready to lay it out.
  virtual std::unique_ptr<DeviceLayout> load(const LayoutJob& job) = 0;

  /// Whether an exact index of the rows costs less than a scan, and fits the memory by itself. If
  /// so, `load` takes none of the `row_bytes` until a scan or a beam search needs them.
  virtual bool prefers_exact_index(const ExactIndexCase& /*given*/) const { return false; }

  /// Clusters a symmetric graph as core/graph/leiden.h says, and returns `Membership::of`. Each
  /// vertex's edges ascend by target, there are no loops, and the weights follow `leiden_exponent`.
  virtual std::vector<Row> cluster(const WeightedGraph& graph, const LeidenJob& job) = 0;
};

}  // namespace warpknn
