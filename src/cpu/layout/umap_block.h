// One epoch of UMAP (core/layout/optimiser.h) for one block of vertices.
//
// No operation is fused, reordered or left to the C library, so every instruction set gives the
// same bits. Descent is chaotic: one different bit would give a different picture.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/base/span.h"
#include "core/layout/optimiser.h"

namespace warpknn::cpu {

/// The shares of Adam's first and second moments that last from one epoch to the next.
constexpr float kFirstDecay = 0.6F;
constexpr float kSecondDecay = 0.9F;

/// An edge in the form that each epoch reads.
class TimedEdge {
 public:
  TimedEdge() = default;
  TimedEdge(Row source, Edge edge)
      : target_(edge.target),
        bits_((static_cast<std::uint32_t>(edge.weight * double{UINT32_MAX}) & ~kLane) |
              (source & kLane)) {}

  Row target() const { return target_; }

  /// The source's place in its block.
  std::uint32_t lane() const { return bits_ & kLane; }

  /// Whether the weight, added up once for each epoch, has just passed a whole number. The product
  /// wraps around at 32 bits, which leaves the sum's fraction. The sum starts an epoch ahead,
  /// because a weight of 1 is stored as slightly less and must still fire in epoch 0.
  bool fires(std::uint32_t epoch) const {
    const std::uint32_t weight = bits_ & ~kLane;
    return (epoch + 2) * weight < weight;
  }

 private:
  static constexpr std::uint32_t kLane = kUmapBlock - 1;

  Row target_;
  /// The weight in fixed point, with the lane as its lowest bits.
  std::uint32_t bits_;
};

/// Places are row-major, and those of a block have room for all of its kUmapBlock vertices.
struct UmapBlock {
  const UmapSettings& settings;
  std::size_t dims;
  std::uint32_t epoch;
  /// The learning rate, with Adam's corrections for its first steps.
  float rate;
  Span<const TimedEdge> edges;
  Span<const Row> negatives;
  const float* targets;
  const float* before;
  float* after;
  /// Adam's state: for each dimension a first moment of each vertex, and then their second moments.
  float* moments;
};

using UmapKernel = void (*)(const UmapBlock& block);

/// The kernel for the SIMD level that has this many lanes.
UmapKernel umap_kernel(std::size_t lanes);

}  // namespace warpknn::cpu
