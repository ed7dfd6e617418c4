// A tsne::Descent on any device. Besides the `Loops` of core/graph/graph_loops.h, it needs
// `Forces`, which has the sums that each device takes in its own way:
//
// - `attract(graph, places, targets, attractions)`.
// - `repel(AllPairs)`. Both give forces as floats or as doubles.
// - `convolve(grid, sources, count, similarity)` returns the field of core/layout/tsne_grid.h,
//   which lasts until the next call. `similarity` then includes each source's with itself.
// - `bounds(places, count)` returns a Box, and waits for the device.
#pragma once

#include <cmath>
#include <limits>
#include <memory>
#include <numeric>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/base/bits.h"
#include "core/graph/weighted_graph.h"
#include "core/layout/spatial_order.h"
#include "core/layout/tsne_grid.h"

namespace warpknn::tsne {

/// Floats leave the exact forces within 4e-7 of the repulsion's norm, which is 5e-5 of a gradient
/// with this residual. Below it they are summed as doubles.
constexpr double kLeastFloatResidual = 0.008;

/// Reads Z on the device.
struct Normaliser {
  const std::int64_t* units;
  double unit;
  double self_similarity;
  double sources;

  /// Z / n, which stays positive however coarse the grid.
  WARPKNN_SHARED double mean(std::int64_t sum) const {
    return std::max((product(static_cast<double>(sum), unit) - self_similarity) / sources, 1e-6);
  }
};

/// Sums of squared lengths in fixed point, so that their terms may be added in any order.
struct SquaredNorms {
  /// This many vertices share one of these.
  static constexpr std::size_t kVertices = 256;

  std::int64_t gradient;
  std::int64_t repulsion;
};

/// The loop that moves the vertices.
template <unsigned kDims, class Real>
struct MoveVertex {
  using Force = Point<kDims, Real>;

  Step step;
  unsigned dims;
  Normaliser normaliser;
  const Force* attractions;
  const Force* repulsions;
  /// If there is a field, it stands for the `repulsions`.
  const Point<2>* field;
  ChargeGrid grid;
  Motion<kDims>* motions;
  Point<kDims>* places;
  SquaredNorms* norms;
  /// The units of `norms` in a length of 1, which is the most that one vertex counts for.
  float norm_scale;

  /// The squared length, rounded down.
  WARPKNN_LOOP std::int64_t units_in(Force force) const {
    const float squared = point_cast<float>(force).squared();
    return static_cast<std::int64_t>(product(std::min(squared, 1.0F), norm_scale));
  }

  WARPKNN_LOOP Force repulsion(std::size_t vertex) const {
    if constexpr (std::is_same_v<Force, Point<2>>) {
      if (field != nullptr) return grid.interpolate(field, places[vertex]);
    }
    return repulsions[vertex];
  }

  WARPKNN_LOOP void operator()(std::size_t vertex) const {
    const auto mean = static_cast<Real>(normaliser.mean(*normaliser.units));
    Force push{};
    push.add(-static_cast<Real>(step.repulsion) / mean, repulsion(vertex));
    if (dims == 1) push[1] = 0;
    Force gradient = push;
    gradient.add(static_cast<Real>(step.attraction), attractions[vertex]);
    if (step.is_measured) {
      SquaredNorms& sums = norms[vertex / SquaredNorms::kVertices];
      // The gradient is rounded up, or the tiny forces of a start would pass for rest.
      relaxed::add(&sums.gradient, units_in(gradient) + 1);
      relaxed::add(&sums.repulsion, units_in(push));
    }
    Motion<kDims> motion = motions[vertex];
    Point<kDims> place = places[vertex];
    move(step, point_cast<float>(gradient), motion, place);
    motions[vertex] = motion;
    places[vertex] = place;
  }
};

/// The loop that sums weight * log(weight / similarity) over each vertex's edges.
template <unsigned kDims>
struct SumSurprise {
  GraphView graph;
  const Row* originals;
  const Point<kDims>* places;
  double* sums;

  template <class Team>
  WARPKNN_LOOP void operator()(Row vertex, Team team) const {
    double sum = 0;
    team.for_each_edge(graph, vertex, [&](Edge edge) {
      const float squared = (places[vertex] - places[edge.target]).squared();
      sum += edge.weight * std::log(edge.weight * (1 + squared));
    });
    sum = team.sum(sum);
    if (team.leads()) sums[originals[vertex]] = sum;
  }
};

template <unsigned kDims, class Loops, class Forces>
class DeviceDescent final : public Descent {
 public:
  DeviceDescent(Loops& loops, Forces forces, GraphView graph, const Job& job)
      : loops_(loops),
        forces_(std::move(forces)),
        graph_(loops, graph),
        dims_(job.places.dims()),
        places_(upload(job.places)),
        fixed_(job.fixed != nullptr ? upload(*job.fixed) : Points()),
        sources_(job.fixed != nullptr ? fixed_ : places_),
        floats_(loops, places_.size(), sources_.size()),
        motions_(filled(loops, places_.size(), at_rest())),
        similarity_(loops.template array<std::int64_t>(1)),
        // Z is under n^2, and the bits to spare are for terms that cancel.
        scale_(std::ldexp(1.0F, 56 - 2 * std::ilogb(static_cast<double>(sources_.size())))) {}

  void prepare_exact_repulsion(double residual) override {
    field_ = nullptr;
    if (residual >= kLeastFloatResidual) {
      doubles_.reset();
      return repel(sources_, floats_);
    }
    if (!doubles_) doubles_.emplace(loops_, places_.size(), sources_.size());
    repel(sources_, *doubles_);
  }

  void prepare_grid_repulsion([[maybe_unused]] const ChargeGrid& grid) override {
    if constexpr (kDims == 2) {
      doubles_.reset();
      grid_ = grid;
      field_ = forces_.convolve(grid_, sources_.data(), sources_.size(), similarity());
    }
  }

  Box step(const Step& step) override {
    if (step.is_measured)
      norms_ = filled(loops_, ceil_div(places_.size(), SquaredNorms::kVertices), SquaredNorms{});
    doubles_ ? move_places(step, *doubles_) : move_places(step, floats_);
    return forces_.bounds(places_.data(), places_.size());
  }

  double residual() override {
    std::vector<SquaredNorms> parts(norms_.size());
    loops_.download(norms_, parts.data());
    SquaredNorms all{};
    for (const SquaredNorms part : parts) {
      all.gradient += part.gradient;
      all.repulsion += part.repulsion;
    }
    if (all.repulsion == 0) return 1;
    return std::sqrt(static_cast<double>(all.gradient) / static_cast<double>(all.repulsion));
  }

  void reorder([[maybe_unused]] const Box& box) override {
    if constexpr (kDims == 2) {
      if (graph_.view.edge_count > std::numeric_limits<Row>::max()) return;
      const ArrayOf<Loops, Row> ranks = rank_places(loops_, places_, box);
      move_to_ranks<Point<2>>(loops_, places_, ranks.data());
      move_to_ranks<Motion<2>>(loops_, motions_, ranks.data());
      graph_.renumber(loops_, ranks.data());
    }
  }

  double divergence() override {
    const ArrayOf<Loops, double> sums = loops_.template array<double>(places_.size());
    loops_.for_each_vertex(
        "tsne_divergence", graph_.view,
        SumSurprise<kDims>{graph_.view, graph_.originals.data(), places_.data(), sums.data()});
    std::vector<double> terms(sums.size());
    loops_.download(sums, terms.data());
    std::int64_t units = 0;
    loops_.download(similarity_, &units);
    const double surprise = std::accumulate(terms.begin(), terms.end(), 0.0);
    return surprise / static_cast<double>(terms.size()) + std::log(normaliser().mean(units));
  }

  Coordinates places() override {
    std::vector<Point<kDims>> points(places_.size());
    loops_.download(places_, points.data());
    std::vector<Row> rows(points.size());
    loops_.download(graph_.originals, rows.data());
    Coordinates places({points.size(), dims_});
    for (std::size_t i = 0; i < points.size(); ++i)
      std::copy_n(points[i].values, dims_, places[rows[i]]);
    return places;
  }

 private:
  using Points = ArrayOf<Loops, Point<kDims>>;

  template <class Real>
  struct ForceArrays {
    ForceArrays(Loops& loops, std::size_t places, std::size_t sources)
        : attractions(loops.template array<Point<kDims, Real>>(places)),
          repulsions(loops.template array<Point<kDims, Real>>(std::max(places, sources))) {}

    ArrayOf<Loops, Point<kDims, Real>> attractions;
    ArrayOf<Loops, Point<kDims, Real>> repulsions;
  };

  static Motion<kDims> at_rest() {
    Motion<kDims> motion{};
    std::fill_n(motion.gain.values, kDims, 1.0F);
    return motion;
  }

  Points upload(const Coordinates& places) {
    std::vector<Point<kDims>> points(places.rows());
    for (std::size_t row = 0; row < points.size(); ++row)
      std::copy_n(places[row], dims_, points[row].values);
    return loops_.template upload<Point<kDims>>(points.data(), points.size());
  }

  SimilaritySum similarity() const { return {similarity_.data(), scale_}; }

  Normaliser normaliser() const {
    const auto sources = static_cast<double>(sources_.size());
    return {similarity_.data(), 1.0 / scale_, field_ != nullptr ? sources : 0, sources};
  }

  template <class Real>
  void repel(const Points& places, ForceArrays<Real>& arrays) {
    forces_.repel(AllPairs<kDims, Real>{places.data(), places.size(), sources_.data(),
                                        sources_.size(), arrays.repulsions.data(), similarity()});
  }

  template <class Real>
  void move_places(const Step& step, ForceArrays<Real>& arrays) {
    if (field_ == nullptr && &sources_ != &places_) repel(places_, arrays);
    forces_.attract(graph_.view, places_.data(), sources_.data(), arrays.attractions.data());
    const float norm_scale = std::ldexp(1.0F, 62 - static_cast<int>(bits_below(places_.size())));
    loops_.for_each(
        "tsne_move", places_.size(),
        MoveVertex<kDims, Real>{step, dims_, normaliser(), arrays.attractions.data(),
                                arrays.repulsions.data(), field_, grid_, motions_.data(),
                                places_.data(), norms_.data(), norm_scale});
  }

  Loops& loops_;
  Forces forces_;
  RenumberedGraph<Loops> graph_;
  unsigned dims_;
  Points places_;
  Points fixed_;
  const Points& sources_;
  ForceArrays<float> floats_;
  /// Stands for `floats_` while it is set.
  std::optional<ForceArrays<double>> doubles_;
  ArrayOf<Loops, Motion<kDims>> motions_;
  ArrayOf<Loops, std::int64_t> similarity_;
  float scale_;
  ArrayOf<Loops, SquaredNorms> norms_;
  ChargeGrid grid_;
  const Point<2>* field_ = nullptr;
};

/// The loops and the graph must outlive the result.
template <class Loops, class Forces>
std::unique_ptr<Descent> make_descent(Loops& loops, Forces forces, GraphView graph,
                                      const Job& job) {
  if (job.places.dims() == 3)
    return std::make_unique<DeviceDescent<3, Loops, Forces>>(loops, std::move(forces), graph, job);
  return std::make_unique<DeviceDescent<2, Loops, Forces>>(loops, std::move(forces), graph, job);
}

}  // namespace warpknn::tsne
