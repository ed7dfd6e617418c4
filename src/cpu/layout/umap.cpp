#include "cpu/layout/umap.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/base/loops.h"
#include "core/base/random.h"
#include "cpu/base/parallel.h"
#include "cpu/layout/umap_block.h"

namespace warpknn::cpu {
namespace {

constexpr std::size_t kItemBlocks = 32;

/// Row-major, with zeros up to a whole block.
Buffer<float> as_floats(const Coordinates& places) {
  Buffer<float> floats(round_up(places.rows(), kUmapBlock) * places.dims());
  float* const end = std::copy(places[0], places[places.rows()], floats.data());
  std::fill(end, floats.data() + floats.size(), 0);
  return floats;
}

class Descent {
 public:
  Descent(const UmapJob& job, std::size_t lanes)
      : job_(job),
        kernel_(umap_kernel(lanes)),
        dims_(job.places.dims()),
        blocks_(ceil_div(job.places.rows(), kUmapBlock)),
        edges_(job.graph.edges()),
        before_(as_floats(job.places)),
        after_(before_.size()),
        fixed_(job.targets != nullptr ? as_floats(*job.targets) : Buffer<float>()),
        moments_(blocks_ * kUmapBlock * (dims_ + 1)),
        negatives_(job.workers, job.negatives) {
    for_each_index(job.graph.vertices(), job.workers, [&](Row vertex) {
      std::transform(job.graph[vertex].begin(), job.graph[vertex].end(),
                     edges_.data() + job.graph.start(vertex),
                     [&](Edge edge) { return TimedEdge(vertex, edge); });
    });
  }

  void run() {
    const UmapSettings& settings = job_.settings;
    double first_bias = 1;
    double second_bias = 1;
    for (std::uint32_t epoch = 0; epoch < settings.epochs; ++epoch) {
      const Progress::Part part(job_.workers.progress(), epoch, settings.epochs);
      first_bias *= kFirstDecay;
      second_bias *= kSecondDecay;
      const double left = static_cast<double>(settings.epochs - epoch) / settings.epochs;
      const auto rate = static_cast<float>(settings.learning_rate * left * left *
                                           std::sqrt(1 - second_bias) / (1 - first_bias));
      for_each_row(job_.workers, Pieces(blocks_, kItemBlocks),
                   [&](Row block, Worker worker) { move(block, epoch, rate, negatives_[worker]); });
      std::swap(before_, after_);
    }
    std::copy_n(before_.data(), job_.places.rows() * dims_, job_.places[0]);
  }

 private:
  void move(Row block, std::uint32_t epoch, float rate, std::vector<Row>& negatives) {
    const bool is_fixed = job_.targets != nullptr;
    const float* targets = is_fixed ? fixed_.data() : before_.data();
    const std::size_t rows = (is_fixed ? *job_.targets : job_.places).rows();
    const std::uint64_t seed = mix(mix(mix(job_.settings.seed, 2), epoch), is_fixed ? 0 : block);
    for (std::size_t i = 0; i < negatives.size(); ++i) {
      negatives[i] = (mix(seed, i) >> 32) * rows >> 32;
      prefetch(targets + negatives[i] * dims_, 1);
    }
    const std::size_t first = block * kUmapBlock;
    const std::size_t begin = job_.graph.start(first);
    const std::size_t end = job_.graph.start(std::min(first + kUmapBlock, job_.places.rows()));
    kernel_({job_.settings,
             dims_,
             epoch,
             rate,
             {edges_.data() + begin, end - begin},
             negatives,
             targets,
             &before_[first * dims_],
             &after_[first * dims_],
             &moments_[first * (dims_ + 1)]});
  }

  const UmapJob& job_;
  UmapKernel kernel_;
  std::size_t dims_;
  std::size_t blocks_;
  Buffer<TimedEdge> edges_;
  Buffer<float> before_;
  Buffer<float> after_;
  Buffer<float> fixed_;
  std::vector<float> moments_;
  PerWorker<std::vector<Row>> negatives_;
};

}  // namespace

void optimise_umap(const UmapJob& job, std::size_t lanes) {
  if (job.settings.epochs > 0) Descent(job, lanes).run();
}

}  // namespace warpknn::cpu
