#include "cpu/exact_index/kd_tree.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "cpu/base/parallel.h"
#include "cpu/knn/rerank.h"
#include "cpu/simd/norms.h"
#include "cpu/tuning.h"

namespace warpknn::cpu {
namespace {

struct Node {
  /// Positions in the tree's order. They begin at a multiple of kLeafRows.
  Range rows;
  /// The number of the first of its two children, or 0 for a leaf. A leaf has at most kLeafRows
  /// rows, unless they are all copies of one, and then they ascend.
  std::uint32_t children = 0;
};

class KdTree final : public ExactIndex {
 public:
  KdTree(const Dataset& data, std::vector<Row> rows, Workers& workers)
      : data_(data), cols_(data.cols()), order_(std::move(rows)) {
    build_nodes(workers);
    fill_leaves(workers);
  }

  std::unique_ptr<ExactSearcher> searcher(Wanted wanted) const override;

  Rows order() const override { return order_; }

 private:
  template <Norm N>
  class Searcher;

  /// A row's value in the column that is being split, and its number in the order that was given.
  struct Key {
    double value;
    Row number;
  };

  /// Splits one level of nodes at a time, so that the threads share those of each.
  void build_nodes(Workers& workers) {
    const Buffer<double> mapped(order_.size() * cols_);
    std::vector<Key> keys(order_.size());
    for_each_row(workers, Pieces(keys.size(), rows_per_item(cols_)), [&](Row i, Worker) {
      data_.kernels().map_row(data_.table(), order_[i], &mapped[i * cols_]);
      keys[i].number = i;
    });

    nodes_.reserve(2 * ceil_div(keys.size(), kLeafRows));
    boxes_.reserve(nodes_.capacity() * 2 * cols_);
    nodes_.push_back({first_rows(keys.size())});
    for (Range level = {0, 1}; level.size() > 0; level = {level.end, Row(nodes_.size())}) {
      const Pieces pieces(level, rows_per_item(std::size_t{8} * nodes_[level.begin].rows.size()));
      std::vector<Row> middles(level.size());
      for_each_row(workers, pieces, [&](Row node, Worker) {
        middles[node - level.begin] = split(node, mapped.data(), keys.data());
      });
      for (Row node = level.begin; node < level.end; ++node) {
        const Row middle = middles[node - level.begin];
        if (middle == 0) continue;
        nodes_[node].children = nodes_.size();
        nodes_.push_back({{nodes_[node].rows.begin, middle}});
        nodes_.push_back({{middle, nodes_[node].rows.end}});
      }
    }
    for (Key& key : keys) key.number = order_[key.number];
    std::transform(keys.begin(), keys.end(), order_.begin(), [](Key key) { return key.number; });
  }

  /// Finds a node's box and partitions its keys. Returns where its second child begins, or 0 if it
  /// is a leaf.
  Row split(Row node, const double* mapped, Key* keys) const {
    const Range rows = nodes_[node].rows;
    const Span<Key> own(keys + rows.begin, rows.size());
    double* const low = box(node);
    double* const high = low + cols_;
    std::fill_n(low, cols_, HUGE_VAL);
    std::fill_n(high, cols_, -HUGE_VAL);
    for (const Key& key : own) {
      for (std::size_t col = 0; col < cols_; ++col) {
        low[col] = std::min(low[col], mapped[key.number * cols_ + col]);
        high[col] = std::max(high[col], mapped[key.number * cols_ + col]);
      }
    }
    if (own.size() <= kLeafRows) return 0;

    std::size_t widest = 0;
    for (std::size_t col = 1; col < cols_; ++col) {
      if (high[col] - low[col] > high[widest] - low[widest]) widest = col;
    }
    if (high[widest] == low[widest]) {
      std::sort(own.begin(), own.end(), [](Key a, Key b) { return a.number < b.number; });
      return 0;
    }
    for (Key& key : own) key.value = mapped[key.number * cols_ + widest];
    const Row middle = rows.begin + round_up(own.size() / 2, kLeafRows);
    std::nth_element(own.begin(), keys + middle, own.end(),
                     [](Key a, Key b) { return a.value < b.value; });
    return middle;
  }

  /// Stores each kLeafRows rows by column, so that a leaf is scanned in whole vectors. The last row
  /// fills any places that are left over.
  void fill_leaves(Workers& workers) {
    const std::size_t places = round_up(order_.size(), kLeafRows);
    values_.reserve(places * cols_);
    PerWorker<Buffer<double>> scratch(workers);
    for_each_row(workers, Pieces(places, rows_per_item(cols_)), [&](Row place, Worker worker) {
      const Row row = order_[std::min<std::size_t>(place, order_.size() - 1)];
      const double* const mapped = data_.mapped(row, scratch[worker]);
      double* const out = &values_[place / kLeafRows * kLeafRows * cols_ + place % kLeafRows];
      for (std::size_t col = 0; col < cols_; ++col) out[col * kLeafRows] = mapped[col];
    });
  }

  /// The least value in each column, and then the greatest.
  double* box(Row node) const { return &boxes_[std::size_t{2} * node * cols_]; }

  const Dataset& data_;
  std::size_t cols_;
  std::vector<Row> order_;
  std::vector<Node> nodes_;
  Buffer<double> boxes_;
  Buffer<double> values_;
};

template <Norm N>
class KdTree::Searcher final : public ExactSearcher {
 public:
  Searcher(const KdTree& tree, Wanted wanted)
      : tree_(tree), shortlist_(wanted), computer_(tree.data_) {}

  const Neighbour* search_row(Row row) override {
    return search(tree_.data_.mapped(row, scratch_), row);
  }

  void search_queries(const Queries& queries, Range some, const Take& take) override {
    double* mapped = scratch_.reserve(some.size() * tree_.cols_);
    queries.read(some, mapped);
    for (Row query = some.begin; query < some.end; ++query, mapped += tree_.cols_)
      take(query, search(mapped, Shortlist::kNoRow));
  }

 private:
  const Neighbour* search(const double* query, Row self) {
    query_ = query;
    shortlist_.reset(self);
    visit(0);
    return shortlist_.finish(tree_.data_.scaling(),
                             [&](Rows rows) { return computer_.squared(query, rows); });
  }

  void visit(Row number) {
    cost += kNodeColumns * static_cast<double>(tree_.cols_ + kNodeOverhead);
    const Node node = tree_.nodes_[number];
    if (node.children == 0) {
      return node.rows.size() <= kLeafRows ? scan(node.rows) : offer_copies(number);
    }
    const double sums[] = {sum_to_box(node.children), sum_to_box(node.children + 1)};
    const Row nearer = sums[1] < sums[0] ? 1 : 0;
    for (const Row child : {nearer, 1 - nearer}) {
      if (sums[child] <= shortlist_.limit()) visit(node.children + child);
    }
  }

  /// The least sum that any row of a node can have.
  double sum_to_box(Row node) const {
    const double* const low = tree_.box(node);
    const double* const high = low + tree_.cols_;
    double sum = 0;
    for (std::size_t col = 0; col < tree_.cols_; ++col) {
      const double nearest = std::min(std::max(query_[col], low[col]), high[col]);
      simd::add_difference<N>(sum, nearest - query_[col]);
    }
    return sum;
  }

  void scan(Range rows) {
    using Doubles = simd::Bits128::Doubles;
    constexpr std::size_t kLanes = simd::kLanesOf<Doubles>;
    Doubles sums[kLeafRows / kLanes] = {};
    const double* values = &tree_.values_[rows.begin * tree_.cols_];
    for (std::size_t col = 0; col < tree_.cols_; ++col, values += kLeafRows) {
      WARPKNN_UNROLL
      for (std::size_t i = 0; i < kLeafRows / kLanes; ++i) {
        Doubles some;
        simd::load(some, values + i * kLanes);
        simd::add_difference<N>(sums[i], some - query_[col]);
      }
    }
    for (Row i = 0; i < rows.size(); ++i) {
      const double sum = sums[i / kLanes][i % kLanes];
      if (sum <= shortlist_.limit()) shortlist_.offer(tree_.order_[rows.begin + i], sum);
    }
  }

  /// Ties go to the lowest rows, so only the first k that may be returned can be in the answer.
  void offer_copies(Row node) {
    const Range rows = tree_.nodes_[node].rows;
    const double sum = sum_to_box(node);
    std::size_t offered = 0;
    for (Row i = rows.begin; i < rows.end && offered < shortlist_.k(); ++i)
      offered += shortlist_.offer(tree_.order_[i], sum) ? 1 : 0;
  }

  const KdTree& tree_;
  const double* query_ = nullptr;
  Shortlist shortlist_;
  DistanceComputer computer_;
  Buffer<double> scratch_;
};

std::unique_ptr<ExactSearcher> KdTree::searcher(Wanted wanted) const {
  if (data_.table().norm == Norm::l1) return std::make_unique<Searcher<Norm::l1>>(*this, wanted);
  return std::make_unique<Searcher<Norm::l2>>(*this, wanted);
}

}  // namespace

std::unique_ptr<ExactIndex> make_kd_tree(const Dataset& data, std::vector<Row> rows,
                                         Workers& workers) {
  return std::make_unique<KdTree>(data, std::move(rows), workers);
}

}  // namespace warpknn::cpu
