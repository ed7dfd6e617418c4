#include "core/graph/weighted_graph.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <tuple>

#include "core/base/loops.h"

namespace warpknn {
namespace {

/// A row's bandwidth, the distance over which its weights fall by a factor of e, is at least this
/// share of its mean distance.
constexpr double kLeastBandwidth = 1e-3;
constexpr double kSumTolerance = 1e-6;
constexpr int kMostSteps = 64;
constexpr std::size_t kWeightedRows = 256;

/// The rate, at most `most`, at which the sum of exp(-rate * gap) is `target`. The logarithm of
/// that sum is convex and falls, so Newton's method from zero never overshoots.
double find_rate(const std::vector<double>& gaps, double target, double most) {
  double rate = 0;
  for (int step = 0; step < kMostSteps && rate < most; ++step) {
    double sum = 0;
    double slope = 0;
    for (const double gap : gaps) {
      const double weight = step == 0 ? 1 : std::exp(-rate * gap);
      sum += weight;
      slope += weight * gap;
    }
    if (sum - target < kSumTolerance) return rate;
    rate = slope > 0 ? rate + std::log(sum / target) * sum / slope : most;
  }
  return std::min(rate, most);
}

/// Sorts one vertex's edges and joins those with one target. Returns how many are left.
Row join_edges(Span<Edge> edges, Row vertex) {
  std::sort(edges.begin(), edges.end(), [](Edge a, Edge b) {
    return std::tie(a.target, a.weight) < std::tie(b.target, b.weight);
  });
  Edge* end = edges.begin();
  for (const Edge edge : edges) {
    if (edge.target == vertex || edge.weight == 0) continue;
    if (end != edges.begin() && end[-1].target == edge.target) {
      // A product of floats is exact in double, so it does not matter if the compiler fuses it.
      const double other = end[-1].weight;
      end[-1].weight = static_cast<float>(other + edge.weight - other * edge.weight);
    } else {
      *end++ = edge;
    }
  }
  return end - edges.begin();
}

}  // namespace

WeightedGraph::WeightedGraph(const std::vector<Row>& degrees) : starts_(degrees.size() + 1) {
  for (std::size_t i = 0; i < degrees.size(); ++i) starts_[i + 1] = starts_[i] + degrees[i];
  edges_ = Buffer<Edge>(edges());
}

WeightedGraph fuzzy_weights(const NeighbourTable& table, std::size_t k, Workers& workers) {
  WeightedGraph graph(std::vector<Row>(table.rows, table.width));
  const double target = std::log2(static_cast<double>(k));
  for_each_chunk({table.rows, kWeightedRows}, workers, [&](Row first, Row end, unsigned) {
    std::vector<double> gaps(table.width);
    for (Row row = first; row < end; ++row) {
      // Distances are taken as shares of the row's greatest, so their scale cannot matter.
      double greatest = std::numeric_limits<double>::denorm_min();
      for (std::size_t col = 0; col < table.width; ++col)
        greatest = std::max(greatest, table.distance(row, col));
      double nearest = 1;
      double total = 0;
      for (std::size_t col = 0; col < table.width; ++col) {
        gaps[col] = table.distance(row, col) / greatest;
        total += gaps[col];
        if (table.distance(row, col) > 0) nearest = std::min(nearest, gaps[col]);
      }
      for (double& gap : gaps) gap = std::max(gap - nearest, 0.0);
      const double mean = std::max(total, 1.0) / static_cast<double>(k);
      const double rate = find_rate(gaps, target, 1 / (kLeastBandwidth * mean));
      for (std::size_t col = 0; col < table.width; ++col) {
        graph[row][col] = {table.neighbour(row, col),
                           static_cast<float>(std::exp(-rate * gaps[col]))};
      }
    }
  });
  return graph;
}

WeightedGraph fuzzy_union(const WeightedGraph& directed, Workers& workers) {
  const std::size_t vertices = directed.vertices();
  std::vector<std::atomic<Row>> incoming(vertices);
  for_each_index(vertices, workers, [&](Row vertex) {
    for (const Edge edge : directed[vertex])
      incoming[edge.target].fetch_add(1, std::memory_order_relaxed);
  });
  std::vector<Row> degrees(vertices);
  for (Row vertex = 0; vertex < vertices; ++vertex)
    degrees[vertex] = incoming[vertex] + directed[vertex].size();

  // A vertex's incoming edges come first, in no fixed order until they are sorted.
  WeightedGraph both(degrees);
  for_each_index(vertices, workers, [&](Row vertex) {
    std::copy_backward(directed[vertex].begin(), directed[vertex].end(), both[vertex].end());
    for (const Edge edge : directed[vertex]) {
      const Row place = incoming[edge.target].fetch_sub(1, std::memory_order_relaxed) - 1;
      both[edge.target][place] = {vertex, edge.weight};
    }
  });
  for_each_index(vertices, workers,
                 [&](Row vertex) { degrees[vertex] = join_edges(both[vertex], vertex); });

  WeightedGraph joined(degrees);
  for_each_index(vertices, workers, [&](Row vertex) {
    std::copy_n(both[vertex].begin(), degrees[vertex], joined[vertex].begin());
  });
  return joined;
}

}  // namespace warpknn
