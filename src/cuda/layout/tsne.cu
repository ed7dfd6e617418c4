#include "cuda/layout/tsne.cuh"

#include <algorithm>
#include <vector>

#include "core/layout/tsne_descent.h"
#include "cuda/block/reduce.cuh"
#include "cuda/layout/tsne_grid.cuh"

namespace warpknn::cuda {
namespace {

using tsne::kPartialSums;
using tsne::Point;

/// A lane loads this many edges, and then their targets, before it uses the first.
constexpr unsigned kAttractionsInFlight = 4;
constexpr unsigned kAttractionThreads = 512;
constexpr unsigned kAttractionTeams = kAttractionThreads / kPartialSums;
/// Blocks of attraction take as many vertices as still leave this many for each processor.
constexpr unsigned kAttractionBlocks = 32;
/// The budget of a launch of exact repulsion, in pairs.
constexpr double kLaunchPairs = 1e10;
constexpr unsigned kBoundsThreads = 512;
constexpr std::size_t kMostBoundsBlocks = 128;

/// Each of a vertex's partial sums is a lane's.
template <unsigned kDims, class Real>
__device__ Point<kDims, Real> fold_sums(Point<kDims, Real> sum) {
  for (unsigned dim = 0; dim < kDims; ++dim) sum[dim] = warp_sum<kPartialSums>(sum[dim]);
  return sum;
}

/// Edges are read once in a step, so they should not push the places out of the cache.
__device__ inline Edge load_once(const Edge* edge) {
  return same_bits<Edge>(__ldcs(reinterpret_cast<const uint2*>(edge)));
}

template <unsigned kDims, class Real>
struct AttractionJob {
  GraphView graph;
  const Point<kDims>* places;
  const Point<kDims>* targets;
  Point<kDims, Real>* attractions;
  /// A block takes this many vertices in a row, since those share most of their neighbours.
  std::size_t run;

  __device__ void attract(std::size_t vertex) const {
    const Edge* const all = graph.edges + graph.starts[vertex];
    const auto count = static_cast<unsigned>(graph.starts[vertex + 1] - graph.starts[vertex]);
    const Point<kDims> place = places[vertex];
    Point<kDims, Real> sum{};
    for (unsigned first = lane() % kPartialSums; first < count;
         first += kAttractionsInFlight * kPartialSums) {
      const auto exists = [&](unsigned i) { return first + i * kPartialSums < count; };
      Edge edges[kAttractionsInFlight];
      Point<kDims> others[kAttractionsInFlight];
#pragma unroll
      for (unsigned i = 0; i < kAttractionsInFlight; ++i)
        edges[i] = exists(i) ? load_once(all + first + i * kPartialSums) : Edge{};
#pragma unroll
      for (unsigned i = 0; i < kAttractionsInFlight; ++i) others[i] = targets[edges[i].target];
#pragma unroll
      for (unsigned i = 0; i < kAttractionsInFlight; ++i) {
        if (exists(i)) tsne::attract(sum, place, others[i], edges[i].weight);
      }
    }
    sum = fold_sums(sum);
    if (lane() % kPartialSums == 0) attractions[vertex] = sum;
  }
};

template <unsigned kDims, class Real>
__global__ __launch_bounds__(kAttractionThreads) void attraction_kernel(
    AttractionJob<kDims, Real> job) {
  const std::size_t first = blockIdx.x * job.run;
  const std::size_t end = std::min(first + job.run, job.graph.vertices);
  for (std::size_t vertex = first + threadIdx.x / kPartialSums; vertex < end;
       vertex += kAttractionTeams)
    job.attract(vertex);
}

template <unsigned kDims, class Real>
struct RepelVertex {
  tsne::AllPairs<kDims, Real> pairs;
  Row first_vertex;

  __device__ void operator()(std::size_t item) const {
    const Row vertex = first_vertex + item;
    const bool is_source = pairs.places == pairs.sources;
    const auto place = tsne::point_cast<Real>(pairs.places[vertex]);
    Point<kDims, Real> sum{};
    Real similarities = 0;
#pragma unroll 4
    for (Row i = lane() % kPartialSums; i < static_cast<Row>(pairs.source_count);
         i += kPartialSums) {
      const Point<kDims> source = pairs.sources[i];
      const auto difference = place - tsne::point_cast<Real>(source);
      const Real similarity = is_source && i == vertex ? 0 : 1 / (1 + difference.squared());
      sum.add(product(similarity, similarity), difference);
      similarities += similarity;
    }
    sum = fold_sums(sum);
    similarities = warp_sum<kPartialSums>(similarities);
    if (lane() % kPartialSums != 0) return;
    pairs.repulsions[vertex] = sum;
    if (is_source) relaxed::add(pairs.similarity.units, pairs.similarity.units_in(similarities));
  }
};

template <unsigned kDims>
struct BoundsJob {
  const Point<kDims>* places;
  std::size_t count;
  /// One for each block.
  tsne::Box* boxes;
};

template <unsigned kDims>
__global__ __launch_bounds__(kBoundsThreads) void bounds_kernel(BoundsJob<kDims> job) {
  __shared__ float scratch[kBoundsThreads / kWarp];
  tsne::Box box;
  for (std::size_t i = blockIdx.x * kBoundsThreads + threadIdx.x; i < job.count;
       i += gridDim.x * kBoundsThreads)
    box.include(job.places[i]);
  const auto least = [](float a, float b) { return fminf(a, b); };
  const auto greatest = [](float a, float b) { return fmaxf(a, b); };
#pragma unroll
  for (unsigned dim = 0; dim < kDims; ++dim) {
    box.low[dim] = block_reduce(box.low[dim], least, scratch);
    box.high[dim] = block_reduce(box.high[dim], greatest, scratch);
  }
  // This thread has read a place, so its other dimensions are zeros.
  if (threadIdx.x == 0) job.boxes[blockIdx.x] = box;
}

/// The `Forces` of core/layout/tsne_descent.h.
class TsneForces {
 public:
  explicit TsneForces(Context& context)
      : context_(context), convolution_(context), boxes_(context, kMostBoundsBlocks) {}

  template <unsigned kDims, class Real>
  void attract(GraphView graph, const Point<kDims>* places, const Point<kDims>* targets,
               Point<kDims, Real>* attractions) {
    const Queue& queue = context_.queue();
    const std::size_t blocks = std::size_t{queue.processors} * kAttractionBlocks;
    const std::size_t run = round_up(ceil_div(graph.vertices, blocks), kAttractionTeams);
    Kernel<AttractionJob<kDims, Real>>("tsne_attract", attraction_kernel<kDims, Real>)
        .launch(queue, {ceil_div(graph.vertices, run), kAttractionThreads},
                {graph, places, targets, attractions, run});
  }

  template <unsigned kDims, class Real>
  void repel(const tsne::AllPairs<kDims, Real>& pairs) {
    const Queue& queue = context_.queue();
    if (pairs.places == pairs.sources) clear(queue, pairs.similarity);
    context_.in_slices(pairs.place_count, queue.budget(kLaunchPairs) / pairs.source_count,
                       [&](Range vertices) {
                         for_each<kPartialSums>(queue, "tsne_repel", vertices.size(),
                                                RepelVertex<kDims, Real>{pairs, vertices.begin});
                       });
  }

  const Point<2>* convolve(const tsne::ChargeGrid& grid, const Point<2>* sources, std::size_t count,
                           tsne::SimilaritySum similarity) {
    return convolution_.run(grid, sources, count, similarity);
  }

  template <unsigned kDims>
  tsne::Box bounds(const Point<kDims>* places, std::size_t count) {
    const std::size_t blocks = std::min(ceil_div(count, kBoundsThreads), kMostBoundsBlocks);
    Kernel<BoundsJob<kDims>>("tsne_bounds", bounds_kernel<kDims>)
        .launch(context_.queue(), {blocks, kBoundsThreads}, {places, count, boxes_.data()});
    tsne::Box all;
    for (const tsne::Box& box : boxes_.to_host(blocks)) all.include(box);
    return all;
  }

 private:
  Context& context_;
  GridConvolution convolution_;
  Buffer<tsne::Box> boxes_;
};

}  // namespace

std::unique_ptr<tsne::Descent> descend_tsne(Context& context, GraphLoops& loops, GraphView graph,
                                            const tsne::Job& job) {
  return tsne::make_descent(loops, TsneForces(context), graph, job);
}

}  // namespace warpknn::cuda
