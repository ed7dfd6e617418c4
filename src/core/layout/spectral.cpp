#include "core/layout/spectral.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "core/base/loops.h"

namespace warpknn {
namespace {

/// Coarsening stops at this many vertices for each dimension, and for one more.
constexpr std::size_t kCoarsestVertices = 24;
/// The sweeps over the whole graph. A coarser one gets more, as it has fewer edges.
constexpr std::size_t kLeastSweeps = 8;
constexpr std::size_t kMostSweeps = 2000;
/// The coarsest graph starts at random, so it gets at least this many.
constexpr std::size_t kFirstSweeps = 64;
/// Sweeps between two orthonormalisations.
constexpr std::size_t kFreeSweeps = 4;
/// A vertex is merged only along edges with at least this share of its greatest weight.
constexpr float kStrongShare = 0.5;
constexpr Row kUnassigned = ~Row{0};

Edge heaviest_edge(const WeightedGraph& graph, Row vertex) {
  return *std::max_element(graph[vertex].begin(), graph[vertex].end(),
                           [](Edge a, Edge b) { return a.weight < b.weight; });
}

/// The vertex of the coarser graph that each vertex becomes part of, and their number.
struct Aggregates {
  std::vector<Row> of;
  Row count = 0;
};

/// Each vertex that is still free takes its free, strong neighbours. If it has none, it joins its
/// heaviest neighbour, so the aggregates are at most half as many as the vertices.
Aggregates aggregate(const WeightedGraph& graph, Progress& progress) {
  Aggregates aggregates{std::vector<Row>(graph.vertices(), kUnassigned)};
  std::vector<Row>& of = aggregates.of;
  for_each_in_turn(graph.vertices(), progress, [&](Row vertex) {
    if (of[vertex] != kUnassigned) return;
    const Edge heaviest = heaviest_edge(graph, vertex);
    bool has_members = false;
    for (const Edge edge : graph[vertex]) {
      if (edge.weight < kStrongShare * heaviest.weight || of[edge.target] != kUnassigned) continue;
      of[edge.target] = aggregates.count;
      has_members = true;
    }
    of[vertex] = has_members ? aggregates.count++ : of[heaviest.target];
  });
  return aggregates;
}

/// The graph of the aggregates, in which the edges between two of them are summed.
WeightedGraph contract(const WeightedGraph& graph, const Aggregates& aggregates,
                       Progress& progress) {
  std::vector<Row> members = count_up(graph.vertices());
  std::stable_sort(members.begin(), members.end(),
                   [&](Row a, Row b) { return aggregates.of[a] < aggregates.of[b]; });
  std::vector<Edge> edges;
  std::vector<Row> degrees(aggregates.count);
  std::vector<float> sums(aggregates.count);
  auto member = members.begin();
  for_each_in_turn(aggregates.count, progress, [&](Row own) {
    const std::size_t first = edges.size();
    for (; member != members.end() && aggregates.of[*member] == own; ++member) {
      for (const Edge edge : graph[*member]) {
        const Row other = aggregates.of[edge.target];
        if (other == own) continue;
        if (sums[other] == 0) edges.push_back({other, 0});
        sums[other] += edge.weight;
      }
    }
    for (std::size_t i = first; i < edges.size(); ++i)
      edges[i].weight = std::exchange(sums[edges[i].target], 0);
    degrees[own] = edges.size() - first;
  });
  WeightedGraph coarse(degrees);
  std::copy(edges.begin(), edges.end(), coarse[0].begin());
  return coarse;
}

std::vector<double> weighted_degrees(const WeightedGraph& graph, Workers& workers) {
  std::vector<double> degrees(graph.vertices());
  for_each_index(degrees.size(), workers, [&](Row vertex) {
    for (const Edge edge : graph[vertex]) degrees[vertex] += edge.weight;
  });
  return degrees;
}

/// Leaves no vertex more mass for its degree than the graph has as a whole. A small cluster that is
/// barely attached then follows its neighbours. Otherwise the smoothest function would only set
/// that cluster apart, and be flat everywhere else.
void limit_masses(std::vector<double>& masses, const std::vector<double>& degrees) {
  const double ratio = std::accumulate(masses.begin(), masses.end(), 0.0) /
                       std::accumulate(degrees.begin(), degrees.end(), 0.0);
  for (std::size_t i = 0; i < masses.size(); ++i)
    masses[i] = std::min(masses[i], ratio * degrees[i]);
}

class Multilevel {
 public:
  Multilevel(const WeightedGraph& finest, std::size_t dims, std::uint64_t seed, Workers& workers)
      : budget_(kLeastSweeps * finest.edges()), dims_(dims), seed_(seed), workers_(workers) {}

  /// A vertex's mass is the weighted degree that it and its parts have in the finest graph.
  Coordinates solve(const WeightedGraph& graph, const std::vector<double>& masses) const {
    const std::size_t sweeps = std::clamp(budget_ / graph.edges(), kLeastSweeps, kMostSweeps);
    Aggregates aggregates;
    if (graph.vertices() > kCoarsestVertices * (dims_ + 1))
      aggregates = aggregate(graph, workers_.progress());
    const Shape shape{graph.vertices(), dims_};
    if (aggregates.count <= dims_)
      return smooth(graph, masses, Coordinates::random(shape, seed_),
                    std::max(sweeps, kFirstSweeps));

    std::vector<double> coarse_masses(aggregates.count);
    for (Row vertex = 0; vertex < graph.vertices(); ++vertex)
      coarse_masses[aggregates.of[vertex]] += masses[vertex];
    const Coordinates coarse =
        solve(contract(graph, aggregates, workers_.progress()), coarse_masses);
    Coordinates places(shape);
    for (Row vertex = 0; vertex < graph.vertices(); ++vertex)
      std::copy_n(coarse[aggregates.of[vertex]], dims_, places[vertex]);
    return smooth(graph, masses, std::move(places), sweeps);
  }

 private:
  /// Each sweep moves every vertex towards its neighbours, which shrinks rough functions the most.
  Coordinates smooth(const WeightedGraph& graph, std::vector<double> masses, Coordinates places,
                     std::size_t sweeps) const {
    const std::vector<double> degrees = weighted_degrees(graph, workers_);
    limit_masses(masses, degrees);
    double stiffest = 0;
    for (Row vertex = 0; vertex < graph.vertices(); ++vertex)
      stiffest = std::max(stiffest, degrees[vertex] / masses[vertex]);
    // The eigenvalues are at most twice `stiffest`, so this step turns none negative, or to zero.
    const double step = 0.49 / stiffest;

    Coordinates next(places.shape());
    for (std::size_t left = sweeps; left-- > 0;) {
      for_each_index(graph.vertices(), workers_, [&](Row vertex) {
        const double share = step / masses[vertex];
        for (std::size_t dim = 0; dim < dims_; ++dim) {
          double pull = 0;
          for (const Edge edge : graph[vertex]) pull += edge.weight * places[edge.target][dim];
          next[vertex][dim] =
              places[vertex][dim] + share * (pull - degrees[vertex] * places[vertex][dim]);
        }
      });
      std::swap(places, next);
      if (left % kFreeSweeps != 0) continue;
      places.centre(masses);
      places.orthonormalise(masses);
    }
    return places;
  }

  /// The edges that the sweeps of one level may visit.
  std::size_t budget_;
  std::size_t dims_;
  std::uint64_t seed_;
  Workers& workers_;
};

}  // namespace

Coordinates spectral_coordinates(const WeightedGraph& graph, std::size_t dims, std::uint64_t seed,
                                 Workers& workers) {
  return Multilevel(graph, dims, seed, workers).solve(graph, weighted_degrees(graph, workers));
}

}  // namespace warpknn
