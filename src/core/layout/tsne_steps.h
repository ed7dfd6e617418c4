// The definition of t-SNE's steps, which every back end follows to the last bit.
//
// Two places at a squared distance s have the *similarity* w = 1 / (1 + s). With d their
// difference, a vertex's *attraction* is the sum of weight * w * d over its edges, and its
// *repulsion* the sum of w^2 d over all the *sources*: the other vertices, or the rows of a fixed
// layout. Z is the sum of w over all ordered pairs of sources. The weights of n sources sum to n,
// so the gradient of the KL divergence is 4 / n times (attraction - n / Z * repulsion).
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "core/base/unfused.h"
#include "core/graph/graph_loops.h"
#include "core/layout/coordinates.h"

namespace warpknn::tsne {

constexpr unsigned kMaxDims = 3;

/// A vertex's terms are dealt out in turn to this many sums. The upper half of those is then added
/// to the lower, until one is left.
constexpr unsigned kPartialSums = 16;

/// `kDims` is 2 or 3. A layout of one dimension has zeros in the second. Places are floats, and
/// forces are floats or doubles.
template <unsigned kDims, class Real = float>
struct alignas(kDims == 2 ? 8 : 16) Point {
  Real values[kDims];

  WARPKNN_SHARED Real& operator[](unsigned dim) { return values[dim]; }
  WARPKNN_SHARED Real operator[](unsigned dim) const { return values[dim]; }

  WARPKNN_LOOP Point operator-(Point other) const {
    for (unsigned dim = 0; dim < kDims; ++dim) other[dim] = values[dim] - other[dim];
    return other;
  }

  WARPKNN_LOOP void add(Real factor, Point other) {
    for (unsigned dim = 0; dim < kDims; ++dim) values[dim] += product(factor, other[dim]);
  }

  WARPKNN_LOOP Real squared() const {
    Real sum = product(values[0], values[0]);
    for (unsigned dim = 1; dim < kDims; ++dim) sum += product(values[dim], values[dim]);
    return sum;
  }
};

template <class To, unsigned kDims, class From>
WARPKNN_LOOP Point<kDims, To> point_cast(Point<kDims, From> from) {
  Point<kDims, To> to{};
  for (unsigned dim = 0; dim < kDims; ++dim) to[dim] = static_cast<To>(from[dim]);
  return to;
}

/// Adds one edge's term to an attraction.
template <unsigned kDims, class Real>
WARPKNN_LOOP void attract(Point<kDims, Real>& sum, Point<kDims> place, Point<kDims> target,
                          float weight) {
  const auto difference = point_cast<Real>(place) - point_cast<Real>(target);
  sum.add(weight / (1 + difference.squared()), difference);
}

/// The bounds of some places. It starts empty.
struct Box {
  static constexpr float kFar = std::numeric_limits<float>::max();

  Point<kMaxDims> low{{kFar, kFar, kFar}};
  Point<kMaxDims> high{{-kFar, -kFar, -kFar}};

  template <unsigned kDims>
  WARPKNN_SHARED void include(Point<kDims> place) {
    WARPKNN_UNROLL_FULLY
    for (unsigned dim = 0; dim < kMaxDims; ++dim) {
      const float value = dim < kDims ? place[dim] : 0;
      low[dim] = std::min(low[dim], value);
      high[dim] = std::max(high[dim], value);
    }
  }

  /// `other` must not be empty.
  void include(const Box& other) {
    include(other.low);
    include(other.high);
  }

  float width(unsigned dim) const { return high[dim] - low[dim]; }
  float widest() const { return std::max({width(0), width(1), width(2)}); }
};

inline Box bounds_of(const Coordinates& places) {
  Box box;
  for (std::size_t row = 0; row < places.rows(); ++row) {
    Point<kMaxDims> place{};
    std::copy_n(places[row], places.dims(), place.values);
    box.include(place);
  }
  return box;
}

/// Z in fixed point, so that its terms may be added in any order.
struct SimilaritySum {
  std::int64_t* units;
  /// The units in a similarity of 1: a power of two.
  float scale;

  template <class Real>
  WARPKNN_LOOP std::int64_t units_in(Real term) const {
    return static_cast<std::int64_t>(product(term, Real{scale}));
  }
};

/// Pairs for an exact repulsion. If `places` are the `sources`, none is paired with itself, and
/// `similarity` is set. Otherwise that is left as it is.
template <unsigned kDims, class Real>
struct AllPairs {
  const Point<kDims>* places;
  std::size_t place_count;
  const Point<kDims>* sources;
  std::size_t source_count;
  Point<kDims, Real>* repulsions;
  SimilaritySum similarity;
};

/// The figures that all vertices share in one step of gradient descent. Each coordinate has a
/// velocity, and a *gain* on its gradient that rises while it keeps moving downhill (Jacobs, 1988).
struct Step {
  static constexpr float kGainRise = 0.2F;
  static constexpr float kGainDecay = 0.8F;
  static constexpr float kLeastGain = 0.01F;

  /// The weights of the attraction, and of n / Z times the repulsion.
  double attraction = 1;
  double repulsion = 1;
  float momentum = 0.8F;
  /// The greatest length of a velocity.
  float longest = 5;
  /// Places are taken relative to this, and then they and the velocities are multiplied by `zoom`.
  Point<kMaxDims> centre{};
  float zoom = 1;
  /// No place may leave this.
  Box limits{Box().high, Box().low};
  /// Whether the step finds the `Descent::residual`.
  bool is_measured = false;
};

template <unsigned kDims>
struct Motion {
  Point<kDims> velocity;
  Point<kDims> gain;
};

template <unsigned kDims>
WARPKNN_LOOP void move(const Step& step, Point<kDims> gradient, Motion<kDims>& motion,
                       Point<kDims>& place) {
  WARPKNN_UNROLL_FULLY
  for (unsigned dim = 0; dim < kDims; ++dim) {
    float& velocity = motion.velocity[dim];
    float& gain = motion.gain[dim];
    // The choice is made by arithmetic, since a branch could not be predicted.
    const int is_uphill = int{velocity != 0} & int{(velocity > 0) == (gradient[dim] > 0)};
    const auto uphill = static_cast<float>(is_uphill);
    gain = product(uphill, product(gain, Step::kGainDecay) + Step::kLeastGain) +
           product(1 - uphill, gain + Step::kGainRise);
    velocity = product(step.momentum, velocity) - product(gain, gradient[dim]);
  }
  const float length = std::sqrt(motion.velocity.squared());
  const float factor = length > step.longest ? step.longest / length : step.zoom;
  WARPKNN_UNROLL_FULLY
  for (unsigned dim = 0; dim < kDims; ++dim) {
    motion.velocity[dim] = product(factor, motion.velocity[dim]);
    const float moved = product(step.zoom, place[dim] - step.centre[dim]) + motion.velocity[dim];
    place[dim] = std::min(std::max(moved, step.limits.low[dim]), step.limits.high[dim]);
  }
}

struct ChargeGrid;

/// Holds the state of a descent on one device. It starts at rest, with gains of 1.
class Descent {
 public:
  virtual ~Descent() = default;

  /// Finds Z, and what else an exact repulsion needs of the sources as they now lie. The steps that
  /// follow sum their forces in a precision that keeps a gradient with this `residual` within 1e-4.
  virtual void prepare_exact_repulsion(double residual) = 0;

  /// The same for a repulsion that is interpolated on `grid`, which must cover the sources and the
  /// places, in up to two dimensions.
  virtual void prepare_grid_repulsion(const ChargeGrid& grid) = 0;

  /// Moves the places, and returns their new bounds.
  virtual Box step(const Step& step) = 0;

  /// The norm of the gradient as a share of the norm of its repulsion, in the latest step that
  /// measured it. It falls as the attraction comes to cancel the repulsion, and the same error in
  /// that then counts for more. Where the forces are too small to measure, it errs upwards.
  virtual double residual() = 0;

  /// Stores the vertices of a symmetric graph in the order of their places, which are in `box`.
  /// That makes steps on a grid faster, and changes none of their results. No exact repulsion may
  /// follow, since its sums depend on the order.
  virtual void reorder(const Box& box) = 0;

  /// The KL divergence of a symmetric graph's layout, whose repulsion must be prepared. Its last
  /// digits depend on the device.
  virtual double divergence() = 0;

  virtual Coordinates places() = 0;
};

/// What a Descent is made from. It copies both.
struct Job {
  const Coordinates& places;
  /// The fixed layout that the edges lead to, or null if they lead to `places`.
  const Coordinates* fixed;
};

}  // namespace warpknn::tsne
