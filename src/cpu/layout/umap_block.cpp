// Comes before the includes, so that all that is inlined here is compiled alike.
#ifdef __clang__
#pragma clang fp contract(off)
#else
#pragma GCC optimize("fp-contract=off")
#endif

#include "cpu/layout/umap_block.h"

#include <algorithm>
#include <cmath>

#include "core/base/buffer.h"
#include "cpu/simd/vector.h"

namespace warpknn::cpu {
namespace {

using namespace simd;

constexpr float kGreatestRepulsion = 4;
/// Keeps the repulsion of near places finite.
constexpr float kRepulsionOffset = 0.001F;
/// Squared distances are kept within these, so that their powers are normal floats.
constexpr float kLeastSquared = 1e-12F;
constexpr float kGreatestSquared = 1e12F;
constexpr float kLeastMoment = 1e-14F;
/// The edges that are taken through each stage of the attraction together.
constexpr std::size_t kBatchedEdges = 1024;

/// `kDims` is `UmapBlock::dims`, or 0 for any.
template <class W, std::size_t kDims>
class BlockEpoch {
  using Floats = typename W::Floats;
  using Ints = typename W::Ints;

 public:
  WARPKNN_INLINE explicit BlockEpoch(const UmapBlock& block)
      : block_(block),
        settings_(block.settings),
        each_negative_(static_cast<float>(settings_.negative_rate) /
                       static_cast<float>(std::max<std::size_t>(block.negatives.size(), 1))) {}

  WARPKNN_INLINE void run() {
    for (std::size_t dim = 0; dim < dims(); ++dim) {
      for (std::size_t lane = 0; lane < kUmapBlock; ++lane) {
        places_[dim][lane] = block_.before[lane * dims() + dim];
        gradients_[dim][lane] = 0;
      }
    }
    // The first targets arrive in the cache while the repulsion is computed.
    select(0);
    for (std::size_t lane = 0; lane < kUmapBlock; lane += W::kLanes) repel(lane);
    attract();
    for (std::size_t first = kBatchedEdges; first < block_.edges.size(); first += kBatchedEdges) {
      select(first);
      attract();
    }
    for (std::size_t lane = 0; lane < kUmapBlock; ++lane) step(lane);
  }

 private:
  static constexpr std::size_t kMostDims = kDims > 0 ? kDims : kMaxLayoutDims;

  WARPKNN_INLINE std::size_t dims() const { return kDims > 0 ? kDims : block_.dims; }
  WARPKNN_INLINE float apart(TimedEdge edge, std::size_t dim) const {
    return places_[dim][edge.lane()] - block_.targets[edge.target() * dims() + dim];
  }

  /// Keeps those of the batch of edges from `first` that fire, and asks for their targets.
  WARPKNN_INLINE void select(std::size_t first) {
    std::size_t count = 0;
    const std::uint32_t epoch = block_.epoch;
    for (const TimedEdge edge : block_.edges.slice(first, kBatchedEdges)) {
      selected_[count] = edge;
      count += edge.fires(epoch) ? 1 : 0;
    }
    for (std::size_t i = 0; i < count; ++i)
      prefetch(block_.targets + selected_[i].target() * dims(), 1);
    count_ = count;
  }

  /// Attracts along the selected edges. At a squared distance s, the gradient is their difference
  /// times -2 a b s^(b - 1) / (1 + a s^b), which is doubled to stand for the reverse edge too. Each
  /// stage is a loop of its own, so that the costly one is vectorised.
  WARPKNN_INLINE void attract() {
    const std::size_t count = count_;
    float values[kBatchedEdges + W::kLanes];
    for (std::size_t i = 0; i < count; ++i) {
      float squared = 0;
      for (std::size_t dim = 0; dim < dims(); ++dim)
        squared += apart(selected_[i], dim) * apart(selected_[i], dim);
      values[i] = squared;
    }
    store(values + count, Floats{});
    for (std::size_t i = 0; i < count; i += W::kLanes) {
      Floats squared;
      Floats power;
      load(squared, values + i);
      similarity_terms(squared, power);
      store(values + i, -4 * settings_.b * power / (squared * (1 + power)));
    }
    for (std::size_t i = 0; i < count; ++i) {
      const TimedEdge edge = selected_[i];
      ++fired_[edge.lane()];
      for (std::size_t dim = 0; dim < dims(); ++dim)
        gradients_[dim][edge.lane()] += values[i] * apart(edge, dim);
    }
  }

  /// Repels the vertices from `lane` on, one in each lane of a vector. At a squared distance s,
  /// the gradient is their difference times 2 b / (s (1 + a s^b)). The offset keeps that finite.
  WARPKNN_INLINE void repel(std::size_t lane) {
    Floats sums[kMostDims];
    std::fill_n(sums, dims(), Floats{});
    for (const Row negative : block_.negatives) {
      Floats away[kMostDims];
      Floats squared{};
      for (std::size_t dim = 0; dim < dims(); ++dim) {
        load(away[dim], places_[dim] + lane);
        away[dim] -= block_.targets[negative * dims() + dim];
        squared += away[dim] * away[dim];
      }
      Floats power;
      similarity_terms(squared, power);
      const Floats factor =
          2 * settings_.b * settings_.repulsion / ((kRepulsionOffset + squared) * (1 + power));
      for (std::size_t dim = 0; dim < dims(); ++dim) {
        Floats gradient = factor * away[dim];
        clamp(gradient, -kGreatestRepulsion, kGreatestRepulsion);
        sums[dim] += gradient;
      }
    }
    for (std::size_t dim = 0; dim < dims(); ++dim) store(repulsions_[dim] + lane, sums[dim]);
  }

  WARPKNN_INLINE void step(std::size_t lane) {
    const float weight = each_negative_ * static_cast<float>(fired_[lane]);
    float squared = 0;
    for (std::size_t dim = 0; dim < dims(); ++dim) {
      gradients_[dim][lane] += weight * repulsions_[dim][lane];
      squared += gradients_[dim][lane] * gradients_[dim][lane];
    }
    float& second = block_.moments[dims() * kUmapBlock + lane];
    second = kSecondDecay * second + (1 - kSecondDecay) / static_cast<float>(dims()) * squared +
             kLeastMoment;
    const float rate = block_.rate / std::sqrt(second);
    for (std::size_t dim = 0; dim < dims(); ++dim) {
      float& first = block_.moments[dim * kUmapBlock + lane];
      first = kFirstDecay * first + (1 - kFirstDecay) * gradients_[dim][lane];
      block_.after[lane * dims() + dim] = places_[dim][lane] + rate * first;
    }
  }

  /// Brings `squared` into range, and sets `power` to a * squared^b, to within 1.5%. Read as an
  /// integer, a float is a piecewise linear logarithm of itself. A parabola in the mantissa
  /// corrects that, in either direction.
  WARPKNN_INLINE void similarity_terms(Floats& squared, Floats& power) const {
    constexpr std::int32_t kOne = 127 << 23;
    clamp(squared, kLeastSquared, kGreatestSquared);
    Floats logarithm = __builtin_convertvector(reinterpret_cast<Ints>(squared) - kOne, Floats);
    add_parabola(logarithm, reinterpret_cast<Ints>(squared), 0.3466F);
    logarithm *= settings_.b;
    add_parabola(logarithm, __builtin_convertvector(logarithm, Ints), -0.3398F);
    power = settings_.a * reinterpret_cast<Floats>(__builtin_convertvector(logarithm, Ints) + kOne);
  }

  /// Adds height * m * (1 - m), where m is the mantissa of `bits`. Both are in units of 2^-23.
  static WARPKNN_INLINE void add_parabola(Floats& to, const Ints& bits, float height) {
    const Floats mantissa = __builtin_convertvector(bits & ((1 << 23) - 1), Floats);
    to += mantissa * (height - height * 0x1p-23F * mantissa);
  }

  static WARPKNN_INLINE void clamp(Floats& values, float low, float high) {
    values = values < high ? values : Floats{} + high;
    values = values > low ? values : Floats{} + low;
  }

  const UmapBlock& block_;
  UmapSettings settings_;
  /// The weight of one negative, for each edge that fired.
  float each_negative_;
  TimedEdge selected_[kBatchedEdges];
  std::size_t count_ = 0;
  float repulsions_[kMostDims][kUmapBlock];
  float places_[kMostDims][kUmapBlock];
  float gradients_[kMostDims][kUmapBlock];
  std::int32_t fired_[kUmapBlock] = {};
};

template <class W>
WARPKNN_INLINE void run_block(const UmapBlock& block) {
  if (block.dims == 2) return BlockEpoch<W, 2>(block).run();
  BlockEpoch<W, 0>(block).run();
}

void run_baseline(const UmapBlock& block) { run_block<Bits128>(block); }
#ifdef WARPKNN_WIDE_LEVELS
WARPKNN_AVX2 void run_avx2(const UmapBlock& block) { run_block<Bits256>(block); }
WARPKNN_AVX512 void run_avx512(const UmapBlock& block) { run_block<Bits512>(block); }
#endif

}  // namespace

UmapKernel umap_kernel([[maybe_unused]] std::size_t lanes) {
#ifdef WARPKNN_WIDE_LEVELS
  if (lanes == Bits512::kLanes) return run_avx512;
  if (lanes == Bits256::kLanes) return run_avx2;
#endif
  return run_baseline;
}

}  // namespace warpknn::cpu
