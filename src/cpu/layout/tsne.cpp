// Comes before the includes, so that all that is inlined here is compiled alike.
#ifdef __clang__
#pragma clang fp contract(off)
#else
#pragma GCC optimize("fp-contract=off")
#endif

#include "cpu/layout/tsne.h"

#include <algorithm>
#include <atomic>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/layout/tsne_descent.h"
#include "cpu/layout/tsne_grid.h"
#include "cpu/simd/levels.h"

namespace warpknn::cpu {
namespace {

using tsne::kPartialSums;
using tsne::Point;

/// The edges or pairs in one item of work.
constexpr std::size_t kItemPairs = std::size_t{1} << 16;
/// Edges are prefetched this far ahead.
constexpr std::size_t kEdgesAhead = 256;
constexpr std::size_t kBoundedPlaces = std::size_t{1} << 15;

/// Adds up kPartialSums values, which are lost.
template <class Real>
WARPKNN_INLINE Real fold_sums(Real* sums) {
  WARPKNN_UNROLL
  for (std::size_t half = kPartialSums / 2; half > 0; half /= 2) {
    WARPKNN_UNROLL
    for (std::size_t i = 0; i < half; ++i) sums[i] += sums[i + half];
  }
  return sums[0];
}

/// Copies each odd lane to the one before it.
struct OddLanes {
  static constexpr int source(int i, int /*lanes*/) { return i | 1; }
};

template <unsigned kDims, class Real>
struct AttractionLoop {
  GraphView graph;
  const Point<kDims>* places;
  const Point<kDims>* targets;
  Point<kDims, Real>* attractions;

  template <class W>
  WARPKNN_INLINE void run(std::size_t first, std::size_t end) const {
    for (std::size_t vertex = first; vertex < end; ++vertex) {
      const Edge* const edges = graph.edges + graph.starts[vertex];
      const std::size_t count = graph.starts[vertex + 1] - graph.starts[vertex];
      const Point<kDims> place = places[vertex];
      Point<kDims, Real> sums[kPartialSums] = {};
      std::size_t done = 0;
      if constexpr (kDims == 2 && std::is_same_v<Real, float>) {
        done = count - count % kPartialSums;
        add_rounds<W>(sums, place, {edges, done});
      }
      for (; done < count; ++done) {
        tsne::attract(sums[done % kPartialSums], place, targets[edges[done].target],
                      edges[done].weight);
      }
      WARPKNN_UNROLL
      for (std::size_t half = kPartialSums / 2; half > 0; half /= 2) {
        WARPKNN_UNROLL
        for (std::size_t i = 0; i < half; ++i) sums[i].add(1, sums[i + half]);
      }
      attractions[vertex] = sums[0];
    }
  }

  /// An edge and a place are each 8 bytes, so a pair of lanes holds either as it lies in memory.
  template <class W>
  WARPKNN_INLINE void add_rounds(Point<2>* sums, Point<2> place, Span<const Edge> edges) const {
    using Floats = typename W::Floats;
    constexpr std::size_t kVectors = kPartialSums / W::kHalf;
    const auto own = reinterpret_cast<Floats>(typename W::Longs{} + same_bits<std::int64_t>(place));
    Floats totals[kVectors] = {};
    for (const Edge* round = edges.begin(); round != edges.end(); round += kPartialSums) {
      prefetch(round + kEdgesAhead, kPartialSums);
      WARPKNN_UNROLL
      for (std::size_t i = 0; i < kVectors; ++i) {
        typename W::Doubles others;
        gather(others, round + i * W::kHalf, std::make_index_sequence<W::kHalf>{});
        const Floats difference = own - reinterpret_cast<Floats>(others);
        const Floats squares = difference * difference;
        Floats swapped;
        simd::shuffle<simd::SwapBlocks<1>>(swapped, squares, squares);
        Floats weights;
        simd::load(weights, round + i * W::kHalf);
        simd::shuffle<OddLanes>(weights, weights, weights);
        totals[i] += weights / (1 + (squares + swapped)) * difference;
      }
    }
    WARPKNN_UNROLL
    for (std::size_t i = 0; i < kVectors; ++i) simd::store(sums + i * W::kHalf, totals[i]);
  }

  template <class Doubles, std::size_t... I>
  WARPKNN_INLINE void gather(Doubles& to, const Edge* edges, std::index_sequence<I...>) const {
    to = Doubles{same_bits<double>(targets[edges[I].target])...};
  }
};

template <unsigned kDims, class Real>
struct RepulsionLoop {
  tsne::AllPairs<kDims, Real> pairs;
  /// The sources by dimension, each padded to `padded` values.
  const Real* columns;
  std::size_t padded;
  std::atomic<std::int64_t>& similarity;

  template <class W>
  WARPKNN_INLINE void run(std::size_t first, std::size_t end) const {
    using Reals =
        std::conditional_t<std::is_same_v<Real, float>, typename W::Floats, typename W::Doubles>;
    std::int64_t units = 0;
    for (std::size_t vertex = first; vertex < end; ++vertex) {
      // The last of these is for the similarities.
      Real sums[kDims + 1][kPartialSums];
      for (std::size_t sum = 0; sum < kPartialSums; sum += simd::kLanesOf<Reals>)
        add_pairs<Reals>(sums, sum, vertex);
      for (unsigned dim = 0; dim < kDims; ++dim)
        pairs.repulsions[vertex][dim] = fold_sums(sums[dim]);
      if (pairs.places == pairs.sources) units += pairs.similarity.units_in(fold_sums(sums[kDims]));
    }
    similarity += units;
  }

  /// Sets a vector of the partial sums, from number `sum` on.
  template <class Reals>
  WARPKNN_INLINE void add_pairs(Real (*sums)[kPartialSums], std::size_t sum,
                                std::size_t vertex) const {
    const auto place = tsne::point_cast<Real>(pairs.places[vertex]);
    const auto self = pairs.places == pairs.sources ? static_cast<std::int32_t>(vertex) : -1;
    const auto count = static_cast<std::int32_t>(pairs.source_count);
    decltype(Reals{} < Reals{}) numbers;
    simd::number_lanes(numbers, simd::LanesOf<Reals>{});
    numbers += static_cast<std::int32_t>(sum);
    Reals totals[kDims + 1] = {};
    for (std::size_t i = sum; i < padded; i += kPartialSums, numbers += kPartialSums) {
      Reals difference[kDims];
      Reals squared{};
      WARPKNN_UNROLL
      for (unsigned dim = 0; dim < kDims; ++dim) {
        simd::load(difference[dim], columns + dim * padded + i);
        difference[dim] = place[dim] - difference[dim];
        const Reals square = difference[dim] * difference[dim];
        squared = dim == 0 ? square : squared + square;
      }
      Reals similar = 1 / (1 + squared);
      similar = numbers != self ? similar : Reals{};
      if (i + kPartialSums >= padded) similar = numbers < count ? similar : Reals{};
      WARPKNN_UNROLL
      for (unsigned dim = 0; dim < kDims; ++dim) totals[dim] += similar * similar * difference[dim];
      totals[kDims] += similar;
    }
    WARPKNN_UNROLL
    for (unsigned row = 0; row <= kDims; ++row) simd::store(sums[row] + sum, totals[row]);
  }
};

/// The `Forces` of core/layout/tsne_descent.h.
class TsneForces {
 public:
  TsneForces(std::size_t lanes, Workers& workers)
      : lanes_(lanes), workers_(workers), convolution_(lanes, workers) {}

  template <unsigned kDims, class Real>
  void attract(GraphView graph, const Point<kDims>* places, const Point<kDims>* targets,
               Point<kDims, Real>* attractions) {
    const std::size_t degree = graph.edge_count / graph.vertices + 1;
    run({graph.vertices, ceil_div(kItemPairs, degree)},
        AttractionLoop<kDims, Real>{graph, places, targets, attractions});
  }

  template <unsigned kDims, class Real>
  void repel(const tsne::AllPairs<kDims, Real>& pairs) {
    const std::size_t padded = round_up(pairs.source_count, kPartialSums);
    std::vector<Real> columns(kDims * padded);
    for (std::size_t i = 0; i < pairs.source_count; ++i) {
      for (unsigned dim = 0; dim < kDims; ++dim) columns[dim * padded + i] = pairs.sources[i][dim];
    }
    std::atomic<std::int64_t> units{0};
    run({pairs.place_count, 4 * kItemPairs / (padded + 1) + 1},
        RepulsionLoop<kDims, Real>{pairs, columns.data(), padded, units});
    if (pairs.places == pairs.sources) *pairs.similarity.units = units;
  }

  const Point<2>* convolve(const tsne::ChargeGrid& grid, const Point<2>* sources, std::size_t count,
                           tsne::SimilaritySum similarity) {
    return convolution_.run(grid, {sources, count}, similarity);
  }

  template <unsigned kDims>
  tsne::Box bounds(const Point<kDims>* places, std::size_t count) {
    std::vector<tsne::Box> boxes(ceil_div(count, kBoundedPlaces));
    for_each_chunk({count, kBoundedPlaces}, workers_,
                   [&](std::size_t first, std::size_t end, unsigned) {
                     tsne::Box box;
                     for (std::size_t i = first; i < end; ++i) box.include(places[i]);
                     boxes[first / kBoundedPlaces] = box;
                   });
    for (const tsne::Box& box : boxes) boxes[0].include(box);
    return boxes[0];
  }

 private:
  template <class Loop>
  void run(Chunks chunks, const Loop& loop) {
    for_each_chunk(chunks, workers_, [&](std::size_t first, std::size_t end, unsigned) {
      simd::run_at_level(lanes_, loop, first, end);
    });
  }

  std::size_t lanes_;
  Workers& workers_;
  GridConvolution convolution_;
};

}  // namespace

std::unique_ptr<tsne::Descent> descend_tsne(HostLoops& loops, GraphView graph, const tsne::Job& job,
                                            std::size_t lanes, Workers& workers) {
  return tsne::make_descent(loops, TsneForces(lanes, workers), graph, job);
}

}  // namespace warpknn::cpu
