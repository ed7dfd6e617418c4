// The back-end interface for layouts: the steps that move the vertices.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "core/graph/weighted_graph.h"
#include "core/layout/coordinates.h"

namespace warpknn {

struct UmapSettings {
  /// Two places at a squared distance s have the similarity 1 / (1 + a s^b). Both are near 1, and
  /// `b` is at most 2.
  float a = 1;
  float b = 1;
  std::uint32_t epochs = 0;
  float learning_rate = 1;
  std::uint32_t negative_rate = 5;
  float repulsion = 1;
  std::uint64_t seed = 0;
};

/// This many consecutive vertices share their negatives, and so the cost of reading them. If many
/// more did, a small cluster of consecutive rows would be pushed about as one.
constexpr std::size_t kUmapBlock = 32;

/// UMAP's gradient descent, in a form whose result does not depend on any order of work. In an
/// epoch, each vertex sums a gradient from the places that all had at its start:
///
/// - It is attracted along each of its edges that *fires*, in their order, and twice over since the
///   reverse edge would do so too. An edge of weight w fires in an evenly spaced share w of epochs.
/// - It is repelled from `negatives` random targets. Together they weigh as much as `negative_rate`
///   for each edge that fired. Each coordinate of each repulsion is clipped to 4.
///
/// It then takes a step of Adam (Kingma and Ba, arXiv 1412.6980), with one second moment for all
/// its coordinates. That bounds the step however many edges it has. The rate falls to zero as a
/// square.
struct UmapJob {
  /// Weights are at most 1.
  const WeightedGraph& graph;
  /// The vertices' places, which the job updates.
  Coordinates& places;
  /// The fixed places that the edges lead to, or null if they lead to `places`. If there are some,
  /// all vertices share their negatives, so that none's result depends on its number.
  const Coordinates* targets;
  std::uint32_t negatives;
  UmapSettings settings;
  Workers& workers;
};

class LayoutOptimiser {
 public:
  virtual ~LayoutOptimiser() = default;

  /// As `Backend::name`.
  virtual std::string name() const = 0;

  virtual void optimise(const UmapJob& job) = 0;
};

}  // namespace warpknn
