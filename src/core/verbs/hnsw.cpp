#include "core/verbs/hnsw.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "core/base/errors.h"
#include "core/base/loops.h"
#include "core/base/random.h"
#include "core/index/live_index.h"
#include "core/metric/mips_transform.h"
#include "core/metric/scaling.h"
#include "core/verbs/hnsw_levels.h"
#include "core/verbs/index_build.h"

namespace warpknn {
namespace {

/// hnswlib has one entry point, where the index has one for each island, or part of the graph that
/// can't be reached from the rest. So on level 0, a node of the upper levels also gets up to this
/// many of its longest edges from those levels, which lead off its island.
constexpr std::size_t kBridges = 8;
/// Only used if rows are added in hnswlib, whose default this is.
constexpr std::uint64_t kEfConstruction = 200;
/// A list starts with a word whose low half is its length. On level 0 the third byte holds flags.
constexpr std::uint32_t kDeleted = 1U << 16;
constexpr Row kNotUpper = ~Row{0};

template <typename T>
void put(std::ostream& out, T value) {
  out.write(reinterpret_cast<const char*>(&value), sizeof value);
}

template <typename T>
void put_all(std::ostream& out, const std::vector<T>& values) {
  out.write(reinterpret_cast<const char*>(values.data()),
            static_cast<std::streamsize>(values.size() * sizeof(T)));
}

void put_list(std::ostream& out, std::vector<Row> edges, std::size_t slots, std::uint32_t flags) {
  put<std::uint32_t>(out, edges.size() | flags);
  edges.resize(slots);
  put_all(out, edges);
}

/// A row as hnswlib stores it: floats, of unit length for the cosine.
std::vector<float> stored_row(const Source& source, const LiveIndex& live, Row row) {
  const Metric metric = live.index.metric;
  const std::size_t cols = source.shape().cols;
  std::vector<double> scratch(cols);
  const double* values = source.row(row, scratch.data());
  const RowMap map = metric == Metric::cosine ? unit_map(values, cols, metric) : RowMap{};
  std::vector<float> floats(cols);
  double largest = 0;
  for (std::size_t col = 0; col < cols; ++col) {
    largest = std::max(largest, std::abs(map(values[col])));
    floats[col] = static_cast<float>(map(values[col]));
  }
  if (largest > std::numeric_limits<float>::max() ||
      (largest > 0 && largest < std::numeric_limits<float>::min())) {
    throw InputError(bad_row(live.original(row),
                             "too large or too small for single precision, in which hnswlib stores "
                             "rows. Rescale the data."));
  }
  return floats;
}

class HnswFile {
 public:
  HnswFile(Backend& backend, const Index& whole, Workers& workers)
      : removed_(whole.removed),
        live_(live_index(whole, workers)),
        index_(live_.index),
        shape_(index_.rows.shape()),
        degree_(ceil_div(index_.graph.edges.width + kBridges, 2)),
        node_of_(shape_.rows, kNotUpper) {
    choose_nodes();
    const SearchSpace space(index_.rows, index_.metric, workers, UnevenNorms::allow);
    const Shape shape{nodes_.size(), space.source().shape().cols};
    std::vector<float> values(shape.rows * shape.cols);
    workers.for_each(shape.rows, [&](std::size_t node, unsigned /*worker*/) {
      const std::vector<float> row = stored_row(space.source(), live_, nodes_[node]);
      std::copy(row.begin(), row.end(), &values[node * shape.cols]);
    });
    levels_ = build_levels(backend, {values.data(), shape}, degree_, workers);
  }

  void write(std::ostream& out, Progress& progress) const {
    progress.enter("writing");
    write_header(out);
    for (Row row = 0; row < shape_.rows && out; ++row) {
      put_list(out, base_edges(row), base_degree(), 0);
      put_all(out, stored_row(index_.rows, live_, row));
      put<std::uint64_t>(out, live_.original(row));
      progress.update(static_cast<double>(row) / static_cast<double>(shape_.rows));
    }
    for_each_in_turn(removed_.size(), progress,
                     [&](std::size_t i) { write_deleted_label(out, removed_[i]); });
    for_each_in_turn(records(), progress, [&](Row record) {
      write_upper_lists(out, record < shape_.rows ? node_of_[record] : kNotUpper);
    });
  }

 private:
  std::size_t base_degree() const { return 2 * degree_; }

  std::size_t records() const { return shape_.rows + removed_.size(); }

  /// RcppHNSW labels the rows that it adds from the number of records, and a label that is in use
  /// replaces its row. So a removed row keeps a record, with no values and no edges either way.
  void write_deleted_label(std::ostream& out, Row label) const {
    put_list(out, {}, base_degree(), kDeleted);
    put_all(out, std::vector<float>(shape_.cols));
    put<std::uint64_t>(out, label);
  }

  /// Chooses the nodes of the upper levels: one row in every `degree_`, and the index's entry
  /// points, in random order.
  void choose_nodes() {
    nodes_ = index_.graph.entries;
    for (Row row = 0; row < shape_.rows; ++row) {
      if (mix(index_.seed, row) % degree_ == 0) nodes_.push_back(row);
    }
    std::sort(nodes_.begin(), nodes_.end(),
              [&](Row a, Row b) { return mix(~index_.seed, a) < mix(~index_.seed, b); });
    nodes_.erase(std::unique(nodes_.begin(), nodes_.end()), nodes_.end());
    for (Row node = 0; node < nodes_.size(); ++node) node_of_[nodes_[node]] = node;
  }

  void write_header(std::ostream& out) const {
    const std::size_t values_offset = (1 + base_degree()) * sizeof(Row);
    const std::size_t label_offset = values_offset + shape_.cols * sizeof(float);
    put<std::uint64_t>(out, 0);          // the offset of a record's list
    put<std::uint64_t>(out, records());  // the capacity
    put<std::uint64_t>(out, records());
    put<std::uint64_t>(out, label_offset + sizeof(std::uint64_t));  // the size of a record
    put<std::uint64_t>(out, label_offset);
    put<std::uint64_t>(out, values_offset);
    put<std::uint32_t>(out, levels_.size());
    put<std::uint32_t>(out, nodes_[0]);  // the entry
    put<std::uint64_t>(out, degree_);
    put<std::uint64_t>(out, base_degree());
    put<std::uint64_t>(out, degree_);         // the edges of a row that is added
    put<double>(out, 1 / std::log(degree_));  // the scale of its random level
    put<std::uint64_t>(out, std::max<std::uint64_t>(kEfConstruction, degree_));
  }

  std::vector<Row> base_edges(Row row) const {
    const Row* own = index_.graph.edges[row];
    std::vector<Row> edges(own, own + index_.graph.edges.width);
    edges.erase(std::remove(edges.begin(), edges.end(), row), edges.end());
    if (node_of_[row] == kNotUpper) return edges;
    const std::vector<Row>& upper = levels_[0][node_of_[row]];
    for (auto end = upper.rbegin(); end != upper.rend() && edges.size() < base_degree(); ++end) {
      if (std::find(edges.begin(), edges.end(), nodes_[*end]) == edges.end())
        edges.push_back(nodes_[*end]);
    }
    return edges;
  }

  /// Writes the size in bytes of a node's upper lists, and then each list from the lowest level up.
  void write_upper_lists(std::ostream& out, Row node) const {
    std::size_t height = 0;
    while (height < levels_.size() && node < levels_[height].size()) ++height;
    put<std::uint32_t>(out, height * (1 + degree_) * sizeof(Row));
    for (std::size_t level = 0; level < height; ++level) {
      std::vector<Row> edges = levels_[level][node];
      for (Row& end : edges) end = nodes_[end];
      put_list(out, edges, degree_, 0);
    }
  }

  const std::vector<Row>& removed_;
  LiveIndex live_;
  const Index& index_;
  Shape shape_;
  /// hnswlib's M: the slots of a list on an upper level.
  std::size_t degree_;
  /// The rows of the upper levels, and each row's place among them.
  std::vector<Row> nodes_;
  std::vector<Row> node_of_;
  std::vector<Level> levels_;
};

}  // namespace

void write_hnsw(Backend& backend, const Index& index, std::ostream& out, Workers& workers) {
  if (index.unlinked_rows == 0)
    return HnswFile(backend, index, workers).write(out, workers.progress());
  const Buffer<Row> edges(index.rows.shape().rows * index.graph.edges.width);
  write_hnsw(backend, link_rows(backend, index, edges.data(), workers), out, workers);
}

}  // namespace warpknn
