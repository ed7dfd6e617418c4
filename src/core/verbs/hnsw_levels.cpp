#include "core/verbs/hnsw_levels.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/base/owned_result.h"
#include "core/verbs/searcher.h"

namespace warpknn {
namespace {

/// A node chooses its edges from this many neighbours, as in hnswlib. With few, those of a large
/// cluster would all lie inside it.
constexpr std::size_t kCandidates = 200;
constexpr double kCandidateRecall = 0.9;

class GrowingGraph {
 public:
  GrowingGraph(Backend& backend, const IndexRows& nodes, std::size_t degree, Workers& workers)
      : backend_(backend),
        values_(nodes.row_view(0).floats),
        cols_(nodes.shape().cols),
        degree_(degree),
        workers_(workers) {}

  const Level& edges() const { return edges_; }

  /// Batches grow slowly at first, so that few nodes join before the graph spans their cluster.
  void grow_to(std::size_t count) {
    while (edges_.size() < count) join(std::min(count, edges_.size() + edges_.size() / 2 + 1));
  }

 private:
  const float* node(std::size_t number) const { return values_ + number * cols_; }

  double squared_distance(Row a, Row b) const {
    // Separate sums let the additions overlap.
    std::array<double, 8> sums{};
    const float* x = node(a);
    const float* y = node(b);
    const auto square = [&](std::size_t col) {
      const double difference = static_cast<double>(x[col]) - y[col];
      return difference * difference;
    };
    std::size_t col = 0;
    for (; col + sums.size() <= cols_; col += sums.size()) {
      for (std::size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += square(col + lane);
    }
    for (; col < cols_; ++col) sums[0] += square(col);
    return std::accumulate(sums.begin(), sums.end(), 0.0);
  }

  /// Sorts the edges of `from`. If `spread` is set or they are too many, it drops each edge whose
  /// end is nearer to the end of a kept edge than to `from`: algorithm 4 of the paper. Edges to
  /// copies of a kept end are dropped too, or they could take every slot.
  void select(Row from, bool spread) {
    std::vector<Row>& edges = edges_[from];
    std::vector<Neighbour> ends;
    for (const Row end : edges) {
      if (end != from) ends.push_back({squared_distance(from, end), end});
    }
    std::sort(ends.begin(), ends.end());
    spread = spread || ends.size() > degree_;
    edges.clear();
    for (const Neighbour& end : ends) {
      const auto covers = [&](Row kept) {
        const double between = squared_distance(kept, end.row);
        return between < end.distance || between == 0;
      };
      if (edges.size() < degree_ && !(spread && std::any_of(edges.begin(), edges.end(), covers)))
        edges.push_back(end.row);
    }
  }

  /// Adds the nodes up to number `count`.
  void join(std::size_t count) {
    const std::size_t first = edges_.size();
    const std::size_t batch = count - first;
    const std::size_t width = std::min(count, std::max(kCandidates, degree_));
    OwnedResult found({batch, width});
    SearchRequest request;
    request.recall = kCandidateRecall;
    const IndexRows joined(values_, {count, cols_});
    Searcher(backend_, {joined, Metric::euclidean, batch}, workers_)
        .search({IndexRows(node(first), {batch, cols_}), request, found.output(), workers_});

    workers_.progress().enter("linking levels");
    edges_.resize(count);
    workers_.for_each(batch, [&](std::size_t i, unsigned /*worker*/) {
      for (std::size_t col = 0; col < width; ++col)
        edges_[first + i].push_back(found.at(i, col).row);
      select(first + i, true);
    });
    Level arriving(count);
    for (Row from = first; from < count; ++from) {
      for (const Row end : edges_[from]) arriving[end].push_back(from);
    }
    workers_.for_each(count, [&](std::size_t end, unsigned /*worker*/) {
      if (arriving[end].empty()) return;
      std::vector<Row>& edges = edges_[end];
      edges.insert(edges.end(), arriving[end].begin(), arriving[end].end());
      std::sort(edges.begin(), edges.end());
      edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
      select(end, false);
    });
  }

  Backend& backend_;
  const float* values_;
  std::size_t cols_;
  std::size_t degree_;
  Workers& workers_;
  Level edges_;
};

}  // namespace

std::vector<Level> build_levels(Backend& backend, const IndexRows& nodes, std::size_t degree,
                                Workers& workers) {
  std::vector<std::size_t> sizes;
  for (std::size_t size = nodes.shape().rows; size > 0; size /= degree) sizes.push_back(size);
  std::vector<Level> levels(sizes.size());
  GrowingGraph graph(backend, nodes, degree, workers);
  for (std::size_t level = levels.size(); level-- > 0;) {
    graph.grow_to(sizes[level]);
    levels[level] = graph.edges();
  }
  return levels;
}

}  // namespace warpknn
