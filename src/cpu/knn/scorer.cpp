#include "cpu/knn/scorer.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace warpknn::cpu {
namespace {

static_assert(kBlockRows % kMaxLanes == 0 && kSlabCols % kMaxLanes == 0);

/// Slabs between checks for cancellation.
constexpr std::size_t kCheckedSlabs = 64;

/// An odd number of cache lines, so that a column of scores spreads over the whole cache.
std::size_t stride_for(std::size_t cols) { return (ceil_div(cols, kMaxLanes) | 1) * kMaxLanes; }

/// The lanes that one row fills.
std::size_t depth_of(const Table& table, const Kernels& kernels) {
  return table.codes != nullptr ? ceil_div(table.cols, kernels.lane_codes) : table.cols;
}

}  // namespace

Panels Scorer::Operand::prepare(Block block) {
  return {values_.reserve(kBlockRows * kSlabCols), norms_, block.rows.size(), steps_, sums_};
}

void Scorer::Operand::pack(const Kernels& kernels, Block block, Range cols) {
  const Table& table = block.table;
  const auto pack = table.codes != nullptr ? kernels.pack_codes : kernels.pack;
  pack({table, block.rows, cols}, values_.data());
  // Only the last slab needs the rest, and has just brought each CodeScale into the cache.
  if (cols.end < depth_of(table, kernels)) return;
  for (std::size_t i = 0; i < block.rows.size(); ++i) {
    const Row row = block.rows[i];
    const CodeScale scale =
        table.codes != nullptr ? table.codes->scale(row) : CodeScale{0, table.norms[row]};
    norms_[i] = scale.squared;
    steps_[i] = scale.step;
    sums_[i] = scale.sum;
  }
}

Scores Scorer::scores_for(Shape shape) {
  float* const scores = scores_.reserve(kBlockRows * stride_for(kBlockRows));
  // Kernels read whole vectors and squares, past the scores that they have written. Clearing only
  // as far as that spares a small call the page faults of the rest.
  const std::size_t reach = round_up(shape.rows, kMaxLanes) * stride_for(shape.cols);
  if (reach > cleared_) std::fill(scores + std::exchange(cleared_, reach), scores + reach, 0.0F);
  return {scores, stride_for(shape.cols), shape};
}

template <class Pack>
Scores Scorer::multiply(Product product, const Table& table, Worker worker, Pack pack) {
  const Pieces slabs(depth_of(table, *kernels_), kSlabCols, kMaxLanes);
  const auto kernel = table.codes != nullptr ? kernels_->multiply_codes : kernels_->multiply;
  for (std::size_t slab = 0; slab < slabs.size(); ++slab) {
    if (slab % kCheckedSlabs == kCheckedSlabs - 1) worker.checkpoint();
    pack(slabs[slab]);
    product.depth = slabs[slab].size();
    product.first = slab == 0;
    product.last = slab + 1 == slabs.size();
    kernel(product);
  }
  return product.scores;
}

Scores Scorer::cross(Block left, Block right, Worker worker) {
  worker.checkpoint();
  Product product;
  product.left = left_.prepare(left);
  product.right = right_.prepare(right);
  product.scores = scores_for({left.rows.size(), right.rows.size()});
  if (left.table.norm == right.table.norm) product.norm = left.table.norm;
  return multiply(product, left.table, worker, [&](Range cols) {
    left_.pack(*kernels_, left, cols);
    right_.pack(*kernels_, right, cols);
  });
}

Scores Scorer::within(Block members, std::size_t leaders, Worker worker) {
  Product product;
  product.left = product.right = left_.prepare(members);
  product.right.rows = leaders;
  product.scores = scores_for({members.rows.size(), members.rows.size()});
  product.symmetric = true;
  product.norm = members.table.norm;
  const Scores scores = multiply(product, members.table, worker,
                                 [&](Range cols) { left_.pack(*kernels_, members, cols); });
  for (std::size_t i = 0; i < leaders; ++i) scores.line(i)[i] = HUGE_VALF;
  return scores;
}

}  // namespace warpknn::cpu
