// Scores one block of rows against another: the matrix product behind k-means, scans and joins. A
// *score* is the squared distance between two reduced rows, computed in float, or between their
// codes. A pair's score has the same bits in every block, so no result depends on how the rows are
// divided among threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <numeric>

#include "core/base/buffer.h"
#include "cpu/base/parallel.h"
#include "cpu/simd/kernels.h"
#include "cpu/tuning.h"

namespace warpknn::cpu {

/// Between 1 and `kBlockRows` rows of a table.
struct Block {
  const Table& table;
  Rows rows;
};

/// Consecutive row numbers, written out for a Block.
class Sequence {
 public:
  /// `range` has at most `kBlockRows` rows.
  explicit Sequence(Range range) : size_(range.size()) {
    std::iota(rows_, rows_ + size_, range.begin);
  }

  const Row* data() const { return rows_; }
  std::size_t size() const { return size_; }

 private:
  Row rows_[kBlockRows];
  std::size_t size_;
};

/// Cuts a range into pieces for Blocks, which fill whole tiles where they can.
inline Pieces blocks_of(Range range, std::size_t longest = kBlockRows) {
  return {range, longest, kTileVectors * kMaxLanes};
}

/// The longest block of queries that leaves no thread idle, if there are `queries` in all.
inline std::size_t fair_block(std::size_t queries, const Workers& workers) {
  const std::size_t share = ceil_div(queries, 2 * std::size_t{workers.size()});
  return std::clamp(round_up(share, kMaxLanes), kLeastQueries, kBlockRows);
}

/// One thread's working memory, whose size does not depend on the width of the rows. Each call
/// overwrites the scores of the one before, and may throw if `worker` is cancelled.
class Scorer {
 public:
  explicit Scorer(const Kernels& kernels) : kernels_(&kernels) {}

  /// Returns a line for each row of `left`, with a score for each row of `right`. If the tables
  /// differ in norm, as when one holds centres, the scores are in l2. Both are coded, or
  /// neither.
  Scores cross(Block left, Block right, Worker worker);

  /// The scores among `members`, with infinity on the diagonal. Only the first `leaders` lines are
  /// complete. The others have the scores of the leaders alone.
  Scores within(Block members, std::size_t leaders, Worker worker);

 private:
  /// One side of the product.
  class Operand {
   public:
    Panels prepare(Block block);
    void pack(const Kernels& kernels, Block block, Range cols);

   private:
    Buffer<float> values_;
    float norms_[kBlockRows + kMaxLanes] = {};
    float steps_[kBlockRows + kMaxLanes] = {};
    std::int32_t sums_[kBlockRows + kMaxLanes] = {};
  };

  Scores scores_for(Shape shape);
  template <class Pack>
  Scores multiply(Product product, const Table& table, Worker worker, Pack pack);

  const Kernels* kernels_;
  Operand left_;
  Operand right_;
  Buffer<float> scores_;
  /// The scores before this one have been initialised.
  std::size_t cleared_ = 0;
};

/// The threads of one call, each with a Scorer.
struct Scoring {
  Scoring(Workers& pool, const Kernels& level)
      : workers(pool), kernels(level), scorers(pool, level) {}

  Workers& workers;
  const Kernels& kernels;
  PerWorker<Scorer> scorers;
};

}  // namespace warpknn::cpu
