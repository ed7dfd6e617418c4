#include "core/graph.h"

#include <algorithm>
#include <cmath>

#include "core/copies.h"
#include "core/descent.h"
#include "core/errors.h"
#include "core/exact.h"
#include "core/hash.h"

namespace warpknn {
namespace {

constexpr std::size_t kMinCells = 4;
/// The table of which cell needs which grows with the square of this.
constexpr std::size_t kMaxCells = 8192;
constexpr std::size_t kTrainingRowsPerCell = 32;
constexpr std::size_t kClusteringIterations = 4;
/// An exact scan takes its first thresholds from this many cells.
constexpr std::size_t kSeedProbes = 2;

/// Assigning rows to cells costs rows * cells pairs and a probe rows^2 / cells, so beyond the
/// device's favourite size the count grows as the root of the rows.
std::size_t count_cells(std::size_t rows, std::size_t others, const DeviceTraits& traits) {
  const auto balanced = static_cast<std::size_t>(2 * std::sqrt(static_cast<double>(rows)));
  const std::size_t cells =
      std::min({rows / std::max(traits.cell_rows, 4 * others), balanced, kMaxCells});
  return cells < kMinCells ? 1 : cells;
}

bool starts_exact(const GraphCall& call, std::size_t cells, const DeviceTraits& traits) {
  if (call.request.method != Method::automatic) return call.request.method == Method::exact;
  const Shape shape = call.source.shape();
  const double pairs = static_cast<double>(shape.rows) * static_cast<double>(shape.rows);
  return call.request.recall >= 1 ||
         scan_cost(pairs, shape, traits) < descent_cost(shape, cells, traits);
}

void seed_thresholds(Problem& problem) {
  problem.progress.enter("starting lists");
  problem.engine.reset_lists(problem.others);
  // With one cell, a probe would be the whole scan.
  if (problem.cells.count() > 1) {
    for (std::size_t rank = 0; rank < problem.probes; ++rank) problem.engine.probe(rank);
  }
  problem.progress.enter("pruning cells");
  problem.prune();
}

GraphReport answer_rows(GraphEngine& engine, const GraphCall& call, const DeviceTraits& traits) {
  const Shape shape = call.source.shape();
  const std::size_t others = call.output.others();
  Clustering clustering;
  clustering.cells = count_cells(shape.rows, others, traits);
  const bool exact = starts_exact(call, clustering.cells, traits);
  const std::size_t most_probes = others <= 32 ? 32 : 64;
  clustering.probes = std::min(exact ? kSeedProbes : most_probes, clustering.cells);
  clustering.training_rows = std::min(clustering.cells * kTrainingRowsPerCell, shape.rows);
  clustering.iterations = clustering.cells > 1 ? kClusteringIterations : 0;
  clustering.seed = mix(call.request.seed, 0);

  Progress& progress = call.workers.progress();
  progress.enter("clustering");
  Problem problem{
      engine, progress, traits, shape, others, clustering.probes, {engine.cluster(clustering), {}}};

  std::optional<GraphReport> report;
  if (exact) {
    seed_thresholds(problem);
  } else {
    report = solve_by_descent(problem, call.request);
  }
  if (!report) {
    progress.enter("scanning");
    const Fallbacks fallbacks = solve_exactly(problem, problem.all_rows());
    report.emplace();
    report->rescanned_rows = fallbacks.rescanned;
    report->direct_rows = fallbacks.direct;
  }
  report->cells = clustering.cells;
  return *report;
}

GraphReport solve(Backend& backend, const GraphCall& call, const Preview& seen) {
  const auto engine = backend.load({call.source, seen, call.output, call.workers});
  GraphReport report;
  if (call.output.others() > 0) report = answer_rows(*engine, call, backend.traits());
  call.workers.progress().enter("writing the result");
  engine->finish();
  return report;
}

GraphReport solve_without_copies(Backend& backend, const GraphCall& call, const Preview& seen) {
  const WithoutCopies distinct(call.source, call.output, call.workers);
  if (distinct.shape().rows == call.source.shape().rows) return solve(backend, call, seen);
  GraphReport report;
  try {
    // A sample that is mostly copies would put the centre on them.
    report = solve(backend, {distinct, call.request, call.output, call.workers},
                   preview(distinct, call.request.metric, call.workers));
  } catch (const InputError&) {
    // Meet the bad value again in the whole source, so that the message has the user's rows.
    return solve(backend, call, seen);
  }
  distinct.expand(call.workers.progress());
  const double searched =
      static_cast<double>(distinct.shape().rows) / static_cast<double>(call.source.shape().rows);
  report.recall = 1 - searched * (1 - report.recall);
  return report;
}

}  // namespace

GraphReport build_graph(Backend& backend, const GraphCall& call) {
  call.workers.progress().enter("loading");
  const Preview seen = preview(call.source, call.request.metric, call.workers);
  return seen.has_copies ? solve_without_copies(backend, call, seen) : solve(backend, call, seen);
}

}  // namespace warpknn
