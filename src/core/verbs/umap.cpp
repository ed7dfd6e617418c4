#include "core/verbs/umap.h"

#include <cmath>

#include "core/base/loops.h"

namespace warpknn {
namespace {

/// The standard deviation of the start, which makes it about 10 wide.
constexpr double kStartDeviation = 3;
/// New rows start near their places, so they take this share of the learning rate.
constexpr float kPlacingStep = 0.25F;

/// A row's own weights sum to log2(k), so about that many of its own edges fire in an epoch.
UmapJob make_job(const UmapCall& call, const WeightedGraph& graph, Coordinates& places) {
  const auto fired = static_cast<std::uint32_t>(std::ceil(std::log2(call.neighbours.width + 1)));
  return {graph, places, nullptr, fired * call.settings.negative_rate, call.settings, call.workers};
}

}  // namespace

Coordinates fit_umap(LayoutOptimiser& optimiser, const UmapCall& call, const StartRequest& start) {
  Workers& workers = call.workers;
  workers.progress().enter("weighting");
  const WeightedGraph graph =
      fuzzy_union(fuzzy_weights(call.neighbours, call.neighbours.width + 1, workers), workers);

  workers.progress().enter("starting");
  Coordinates places = start_layout(graph, start, workers);
  for_each_index(places.rows(), workers, [&](std::size_t row) {
    for (std::size_t dim = 0; dim < places.dims(); ++dim) places[row][dim] *= kStartDeviation;
  });

  workers.progress().enter("optimising");
  optimiser.optimise(make_job(call, graph, places));
  return places;
}

Coordinates place_on_umap(LayoutOptimiser& optimiser, const UmapCall& call,
                          const Coordinates& layout) {
  Workers& workers = call.workers;
  workers.progress().enter("weighting");
  const WeightedGraph graph = fuzzy_weights(call.neighbours, call.neighbours.width, workers);

  Coordinates places({graph.vertices(), layout.dims()});
  for_each_index(places.rows(), workers, [&](std::size_t row) {
    double total = 0;
    for (const Edge edge : graph[row]) total += edge.weight;
    for (const Edge edge : graph[row]) {
      for (std::size_t dim = 0; dim < places.dims(); ++dim)
        places[row][dim] += edge.weight / total * layout[edge.target][dim];
    }
  });

  workers.progress().enter("optimising");
  UmapJob job = make_job(call, graph, places);
  job.settings.learning_rate *= kPlacingStep;
  job.targets = &layout;
  optimiser.optimise(job);
  return places;
}

}  // namespace warpknn
