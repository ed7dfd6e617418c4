#include "core/verbs/tsne.h"

#include <algorithm>
#include <utility>

#include "core/layout/tsne_grid.h"

namespace warpknn {
namespace {

// The schedule is that of openTSNE (Policar, Strazar and Zupan, doi:10.18637/jss.v109.i03).
constexpr std::uint32_t kEarlySteps = 250;
constexpr float kEarlyExaggeration = 12;
constexpr double kTsneStartDeviation = 1e-4;

/// Up to this many sources, the repulsion is always exact.
constexpr std::size_t kExactSources = 5000;
/// Each node of a grid costs about as much as this many pairs of sources.
constexpr std::size_t kPairsPerNode = 64;
/// For more sources than this, even the widest grid costs less than their pairs.
constexpr std::size_t kMostExactSources = std::size_t{4} * tsne::kMaxPeriod;
/// The residual is measured once in this many steps. The number is odd, since near rest the
/// residual alternates between a high and a low value.
constexpr std::uint32_t kMeasuringSteps = 9;
/// Below this residual a layout is at rest, and takes no more steps at its exaggeration. They would
/// hardly move it, and their gradient would be lost in the rounding of the grid.
constexpr double kRestingResidual = 1e-4;
/// The vertices are reordered before this step, and then whenever the steps have grown fourfold.
constexpr std::uint32_t kFirstReorder = 20;
/// New rows may lie this far outside the bounds of their layout.
constexpr float kPlacingMargin = 5;

bool may_use_grid(Shape sources) { return sources.cols <= 2 && sources.rows > kExactSources; }

/// Takes a grid that suits the `residual`, unless the exact repulsion costs less.
void prepare_repulsion(tsne::Descent& descent, Shape sources, const tsne::Box& box,
                       double residual) {
  if (!may_use_grid(sources)) return descent.prepare_exact_repulsion(residual);
  const auto grid = tsne::ChargeGrid::covering(box, sources.rows, residual);
  const bool is_exact = sources.rows <= kMostExactSources &&
                        sources.rows * sources.rows <= kPairsPerNode * grid.node_count();
  is_exact ? descent.prepare_exact_repulsion(residual) : descent.prepare_grid_repulsion(grid);
}

float exaggeration_in(const TsneCall& call, std::uint32_t step) {
  return step < kEarlySteps ? kEarlyExaggeration : call.exaggeration;
}

/// Step `number` of a fit whose places are in `box`. The learning rate is n / exaggeration.
tsne::Step fitting_step(const TsneCall& call, std::uint32_t number, const tsne::Box& box) {
  tsne::Step step;
  step.repulsion = 1.0 / exaggeration_in(call, number);
  if (number == kEarlySteps) step.momentum = 0;
  step.is_measured = number % kMeasuringSteps == 0;
  // Exaggeration shrinks a graph without clusters towards a point. Centring and zooming keep its
  // places distinct, and change nothing else: the forces are linear at that scale.
  for (unsigned dim = 0; dim < tsne::kMaxDims; ++dim)
    step.centre[dim] = (box.low[dim] + box.high[dim]) / 2;
  if (box.widest() > 0 && box.widest() < kTsneStartDeviation) step.zoom = 2;
  return step;
}

}  // namespace

TsneFit fit_tsne(Backend& backend, const TsneCall& call, const StartRequest& start) {
  Progress& progress = call.workers.progress();
  progress.enter("weighting");
  const auto graph = backend.load(LayoutJob{call.neighbours, false, call.workers, call.perplexity});
  progress.enter("starting");
  Coordinates places = start_layout(*graph, start, call.workers);
  places.standardise();
  std::for_each(places[0], places[places.rows()], [](double& x) { x *= kTsneStartDeviation; });

  progress.enter("optimising");
  const auto descent = graph->descend(tsne::Job{places, nullptr});
  tsne::Box box = tsne::bounds_of(places);
  std::uint32_t next_reorder = kFirstReorder;
  // The least residual since the exaggeration last changed. The latest one would make the grid
  // alternate between two spacings.
  double residual = 1;
  for (std::uint32_t number = 0; number < call.iterations; ++number) {
    const Progress::Part part(progress, number, call.iterations);
    progress.update(0);
    // No exact repulsion may follow a reordering.
    if (number == next_reorder && may_use_grid(start.shape) && places.rows() > kMostExactSources) {
      descent->reorder(box);
      next_reorder *= 4;
    }
    if (number == kEarlySteps && call.exaggeration != kEarlyExaggeration) residual = 1;
    if (residual < kRestingResidual) continue;
    prepare_repulsion(*descent, start.shape, box, residual);
    const tsne::Step step = fitting_step(call, number, box);
    box = descent->step(step);
    if (step.is_measured) residual = std::min(residual, descent->residual());
  }

  progress.enter("scoring");
  prepare_repulsion(*descent, start.shape, box, residual);
  places = descent->places();
  places.centre();
  return {std::move(places), descent->divergence()};
}

Coordinates place_on_tsne(Backend& backend, const TsneCall& call, const Coordinates& layout,
                          std::uint32_t steps) {
  Progress& progress = call.workers.progress();
  progress.enter("weighting");
  const auto graph = backend.load(LayoutJob{call.neighbours, true, call.workers, call.perplexity});
  Coordinates places = weighted_means(graph->graph(), layout, call.workers);
  if (steps == 0) return places;

  // A new row feels the forces that the layout's felt in its last step, with the layout's own Z.
  progress.enter("optimising");
  tsne::Step step;
  step.repulsion = 1.0 / exaggeration_in(call, std::max(call.iterations, 1U) - 1);
  step.limits = tsne::bounds_of(layout);
  for (unsigned dim = 0; dim < layout.dims(); ++dim) {
    step.limits.low[dim] -= kPlacingMargin;
    step.limits.high[dim] += kPlacingMargin;
  }
  const auto descent = graph->descend(tsne::Job{places, &layout});
  // One grid serves all the steps.
  const auto grid = tsne::ChargeGrid::covering(step.limits, layout.rows(), tsne::kUsualResidual);
  may_use_grid(layout.shape()) ? descent->prepare_grid_repulsion(grid)
                               : descent->prepare_exact_repulsion(tsne::kUsualResidual);
  for (std::uint32_t number = 0; number < steps; ++number) {
    const Progress::Part part(progress, number, steps);
    progress.update(0);
    descent->step(step);
  }
  return descent->places();
}

}  // namespace warpknn
