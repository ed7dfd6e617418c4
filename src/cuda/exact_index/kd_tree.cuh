// A k-d tree (Friedman, Bentley and Finkel, 1977) of mapped rows on the device.
//
// The tree is implicit. Node 1 is the root, node i has the children 2i and 2i + 1, and each leaf is
// the next kLeafRows *places* of the tree's order, so the last nodes of a level may be empty. Each
// node has the box that bounds its rows, in double. Each leaf also holds its rows in half
// precision, as *offsets* from the low corner of its box and at a scale of its own. They therefore
// resolve neighbours however wide the whole data is.
#pragma once

#include <cstdint>

#include "cuda/data/dataset.cuh"

namespace warpknn::cuda {

constexpr unsigned kLeafShift = 6;
constexpr unsigned kLeafRows = 1 << kLeafShift;
/// Offsets are padded with zeros to whole *strips* of this many columns.
constexpr unsigned kStripCols = 16;
constexpr Row kNoRow = ~Row{0};

/// The extent of a box in one column.
struct alignas(16) Interval {
  double low;
  double high;
};

struct LeafFrame {
  double scale;  ///< the power of two that takes the leaf's offsets below 1
  float radius;  ///< at least the Euclidean length of each offset, before and after rounding
};

/// What a kernel sees of a KdTree.
struct KdTreeView {
  std::uint32_t cols;
  Row leaves;         ///< those that have rows
  Row first_leaf;     ///< the number of the node that is leaf 0
  Row* rows;          ///< the source row at each place
  Interval* boxes;    ///< by node, and then by column
  LeafFrame* frames;  ///< by leaf
  __half* offsets;    ///< by leaf, then by strip, then by place
  float* bias;        ///< minus half the squared length of the offset at each place

  __device__ Interval* box(Row node) const { return boxes + std::size_t{node} * cols; }

  /// The leaves under a node that has rows.
  __device__ Range leaves_of(Row node) const {
    const int levels = __clz(node) - __clz(first_leaf);
    return {(node << levels) - first_leaf, min(((node + 1) << levels) - first_leaf, leaves)};
  }

  __device__ __half* strip(Row leaf, std::uint32_t first_col) const {
    return offsets + (leaf * round_up(cols, kStripCols) + first_col) * kLeafRows;
  }
};

/// The rows of a tree that a search may return.
struct AllowedView {
  std::uint64_t* places;  ///< for each leaf, a bit for each of its places
  Row* least;             ///< for each node, the lowest such source row in it, or kNoRow
};

/// Groups of rows that each keep consecutive places: see kd_forest.cuh. The default is no groups.
struct TreeGroups {
  const Row* labels = nullptr;  ///< by source row, and below `count`
  const Row* starts = nullptr;  ///< the first place of each label, and then the number of rows
  Row count = 0;

  __device__ Range places_with(Row row) const {
    return {starts[labels[row]], starts[labels[row] + 1]};
  }
};

class KdTree;

class AllowedRows {
 public:
  AllowedRows() = default;
  /// `allowed` is a host array with a byte for each source row, 0 to hide it. Null allows all.
  AllowedRows(Context& context, const KdTree& tree, const std::uint8_t* allowed);

  AllowedView view() const { return {places_.data(), least_.data()}; }

 private:
  Buffer<std::uint64_t> places_;
  Buffer<Row> least_;
};

class KdTree {
 public:
  /// Has finished when it returns. The tree does not depend on the positions of `data`.
  KdTree(Context& context, const Dataset& data, Progress& progress);

  /// The same from an `order` of all the rows, which is sorted by the labels of `groups`.
  KdTree(Context& context, const Dataset& data, Buffer<Row> order, TreeGroups groups,
         Progress& progress);

  /// The most device memory that a tree takes, while it is built and afterwards.
  static std::size_t bytes(Shape shape);
  static std::size_t row_bytes(std::size_t cols);

  /// The levels of nodes above the leaves.
  static unsigned height(std::size_t rows);

  KdTreeView view() const;
  AllowedView all_rows() const { return all_rows_.view(); }
  const Buffer<Row>& rows() const { return rows_; }

  /// Orders some source `rows` of `queries` by the leaf that each falls in.
  Buffer<Row> sort_by_leaf(Context& context, const Dataset& queries, Buffer<Row> rows) const;

 private:
  Shape shape_;
  Buffer<Row> rows_;
  Buffer<Interval> boxes_;
  Buffer<LeafFrame> frames_;
  Buffer<__half> offsets_;
  Buffer<float> bias_;
  AllowedRows all_rows_;
};

/// How far `value` lies outside `interval`. It tests signs, since a card that is slow in double is
/// as slow to compare doubles.
__device__ inline double gap_to(Interval interval, double value) {
  const double below = interval.low - value;
  const double above = value - interval.high;
  return __double2hiint(below) >= 0 ? below : __double2hiint(above) >= 0 ? above : 0;
}

}  // namespace warpknn::cuda
