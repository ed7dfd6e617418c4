#include "cuda/exact_index/kd_tree.cuh"

#include <cub/device/device_radix_sort.cuh>

#include "cuda/base/groups.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/warp/lanes.cuh"

namespace warpknn::cuda {
namespace {

/// The leading bits of a double by which a node's rows are sorted.
constexpr unsigned kKeyBits = 32;
/// The host waits for each sort of this many rows, so that it sees an interrupt in time.
constexpr Row kSlowSortRows = 1 << 22;
/// No offset is scaled by more than 2 to this power, so that none of a query's overflows.
constexpr int kMostScaleExponent = 480;

/// The rows of a node are sorted by how far they lie from `pivot` in column `col`.
struct Split {
  double pivot;
  std::uint32_t col;
};

/// The nodes of one level that have rows. Each has 2^shift places.
struct Level {
  Row rows;
  unsigned shift;
  TreeGroups groups;

  std::size_t nodes() const { return ceil_div(rows, std::size_t{1} << shift); }
};

__device__ inline Interval warp_extent(Interval own) {
  return {warp_reduce(own.low, [](double a, double b) { return fmin(a, b); }),
          warp_reduce(own.high, [](double a, double b) { return fmax(a, b); })};
}

/// Takes the column in which a sample of each node is widest. The pivot is a value from the node,
/// so the few bits of a key tell its rows apart however far they are from zero.
template <typename T>
void choose_splits(const Queue& queue, StoredRows<T> stored, const Row* order, Level level,
                   Split* splits) {
  for_each<kWarp>(queue, "choose_splits", level.nodes(), [=] __device__(std::size_t node) {
    Row first = node << level.shift;
    Row end = min(level.rows, first + (Row{1} << level.shift));
    if (level.groups.count > 0) {
      // Only the group at the middle is split, so only its rows are sampled.
      const Row middle = min(first + (Row{1} << (level.shift - 1)), end - 1);
      const Range group = level.groups.places_with(order[middle]);
      first = max(first, group.begin);
      end = min(end, group.end);
    }
    const std::size_t size = end - first;
    const StoredRow<T> row = stored[order[first + size * (2 * lane() + 1) / (2 * kWarp)]];
    double widest = -1;
    Split split{};
    for (std::uint32_t col = 0; col < stored.cols; ++col) {
      const double value = row.mapped(col);
      const Interval extent = warp_extent({value, value});
      if (extent.high - extent.low <= widest) continue;
      widest = extent.high - extent.low;
      split = {value, col};
    }
    if (lane() == kWarp / 2) splits[node] = split;
  });
}

template <typename T>
void make_keys(const Queue& queue, StoredRows<T> stored, const Row* order, Level level,
               const Split* splits, std::uint64_t* keys) {
  for_each(queue, "split_keys", level.rows, [=] __device__(std::size_t place) {
    const std::uint64_t node = place >> level.shift;
    const Split split = splits[node];
    const int bits = __double2hiint(stored[order[place]].mapped(split.col) - split.pivot);
    // Nodes and labels both ascend with the place, so their sum keeps each in order.
    const std::uint64_t run =
        level.groups.count > 0 ? node + level.groups.labels[order[place]] : node;
    keys[place] = run << kKeyBits | static_cast<std::uint32_t>(bits < 0 ? ~bits : bits | INT_MIN);
  });
}

/// One sort splits all the nodes of a level. It is stable, so copies of a row stay ascending.
Buffer<Row> tree_order(Context& context, const Dataset& data, Buffer<Row> first, TreeGroups groups,
                       Progress& progress) {
  const auto rows = static_cast<Row>(data.shape.rows);
  Buffer<Row> second(context, rows);
  const Buffer<std::uint64_t> key_space(context, 2 * std::size_t{rows});
  const Buffer<Split> splits(context, ceil_div(rows, kLeafRows));
  cub::DoubleBuffer<Row> order(first.data(), second.data());
  cub::DoubleBuffer<std::uint64_t> keys(key_space.data(), key_space.data() + rows);
  const unsigned height = KdTree::height(rows);
  for (unsigned depth = 0; depth < height; ++depth) {
    const Level level{rows, height - depth + kLeafShift, groups};
    unsigned run_bits = depth;
    while (std::size_t{1} << run_bits < level.nodes() + groups.count) ++run_bits;
    data.with_stored([&](auto stored) {
      choose_splits(context.queue(), stored, order.Current(), level, splits.data());
      make_keys(context.queue(), stored, order.Current(), level, splits.data(), keys.Current());
    });
    with_scratch(context, "split a tree's nodes", [&](void* scratch, std::size_t& bytes) {
      return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, order, rows, 0,
                                             kKeyBits + run_bits, context.queue().stream);
    });
    if (rows >= kSlowSortRows) context.wait();
    progress.update(static_cast<double>(depth) / height);
  }
  return order.selector == 0 ? std::move(first) : std::move(second);
}

/// A warp makes a leaf's box, frame and offsets. The last row fills any places that are left over.
template <typename T>
void fill_leaves(const Queue& queue, StoredRows<T> stored, KdTreeView tree, Row rows) {
  for_each<kWarp>(queue, "fill_leaves", tree.leaves, [=] __device__(Row leaf) {
    const Row place = leaf * kLeafRows + lane();
    const StoredRow<T> own[] = {stored[tree.rows[min(place, rows - 1)]],
                                stored[tree.rows[min(place + kWarp, rows - 1)]]};
    Interval* const box = tree.box(tree.first_leaf + leaf);
    double widest = 0;
    for (std::uint32_t col = 0; col < tree.cols; ++col) {
      const double a = own[0].mapped(col);
      const double b = own[1].mapped(col);
      const Interval extent = warp_extent({fmin(a, b), fmax(a, b)});
      widest = fmax(widest, extent.high - extent.low);
      if (lane() == 0) box[col] = extent;
    }
    __syncwarp();

    const double scale = ldexp(1.0, widest > 0 ? min(-1 - ilogb(widest), kMostScaleExponent) : 0);
    float longest = 0;
#pragma unroll
    for (unsigned i = 0; i < kLeafRows / kWarp; ++i) {
      float squared = 0;
      for (std::uint32_t first = 0; first < tree.cols; first += kStripCols) {
        alignas(16) __half strip[kStripCols] = {};
#pragma unroll
        for (unsigned j = 0; j < kStripCols; ++j) {
          if (first + j >= tree.cols) break;
          strip[j] = static_cast<float>((own[i].mapped(first + j) - box[first + j].low) * scale);
          squared = __fmaf_ru(strip[j], strip[j], squared);
        }
        auto* const out = reinterpret_cast<uint4*>(tree.strip(leaf, first));
        out[2 * (i * kWarp + lane())] = reinterpret_cast<const uint4*>(strip)[0];
        out[2 * (i * kWarp + lane()) + 1] = reinterpret_cast<const uint4*>(strip)[1];
      }
      tree.bias[place + i * kWarp] = -squared / 2;
      longest = fmaxf(longest, squared);
    }
    longest = warp_reduce(longest, [](float a, float b) { return fmaxf(a, b); });
    const float radius = sqrtf(longest) * (1 + 0x1p-9F) + sqrtf(tree.cols) * 0x1p-24F;
    if (lane() == 0) tree.frames[leaf] = {scale, radius};
  });
}

/// Makes the boxes of the other nodes that have rows, from the leaves up.
void join_boxes(const Queue& queue, KdTreeView tree) {
  std::size_t children = tree.leaves;
  for (Row first = tree.first_leaf / 2; first > 1; first /= 2, children = ceil_div(children, 2)) {
    for_each(queue, "join_boxes", ceil_div(children, 2) * tree.cols,
             [=] __device__(std::size_t item) {
               const Row i = item / tree.cols;
               const std::uint32_t col = item % tree.cols;
               const Row left = 2 * (first + i);
               const Interval a = tree.box(left)[col];
               const Interval b = 2 * i + 1 < children ? tree.box(left + 1)[col] : a;
               tree.box(first + i)[col] = {fmin(a.low, b.low), fmax(a.high, b.high)};
             });
  }
}

/// Every node starts with kNoRow.
void mark_allowed(const Queue& queue, KdTreeView tree, Row rows, const std::uint8_t* allowed,
                  AllowedView out) {
  for_each<kWarp>(queue, "mark_allowed", tree.leaves, [=] __device__(Row leaf) {
    std::uint64_t places = 0;
    Row least = kNoRow;
    for (unsigned first = 0; first < kLeafRows; first += kWarp) {
      const Row place = leaf * kLeafRows + first + lane();
      const bool passes = place < rows && (allowed == nullptr || allowed[tree.rows[place]] != 0);
      places |= std::uint64_t{__ballot_sync(kAllLanes, passes)} << first;
      if (passes) least = min(least, tree.rows[place]);
    }
    least = warp_reduce(least, [](Row a, Row b) { return min(a, b); });
    if (lane() != 0) return;
    out.places[leaf] = places;
    Row node = tree.first_leaf + leaf;
    while (node > 0 && atomicMin(out.least + node, least) > least) node /= 2;
  });
}

/// Descends towards the nearer box at each node.
template <typename T>
void find_leaves(const Queue& queue, KdTreeView tree, const Row* least, StoredRows<T> queries,
                 const Buffer<Row>& rows, ListId* leaves) {
  for_each(queue, "find_leaves", rows.size(), [=, rows = rows.data()] __device__(std::size_t i) {
    const StoredRow<T> query = queries[rows[i]];
    Row node = 1;
    while (node < tree.first_leaf) {
      node *= 2;
      if (least[node + 1] == kNoRow) continue;
      double lead = 0;
      for (std::uint32_t col = 0; col < tree.cols; ++col) {
        const double value = query.mapped(col);
        lead += gap_to(tree.box(node)[col], value) - gap_to(tree.box(node + 1)[col], value);
      }
      if (lead > 0) ++node;
    }
    leaves[i] = node - tree.first_leaf;
  });
}

}  // namespace

AllowedRows::AllowedRows(Context& context, const KdTree& tree, const std::uint8_t* allowed)
    : places_(context, ceil_div(tree.rows().size(), kLeafRows)),
      least_(context, 2 * std::size_t{tree.view().first_leaf}) {
  const auto rows = static_cast<Row>(tree.rows().size());
  const Buffer<std::uint8_t> bytes(context, allowed, allowed == nullptr ? 0 : rows);
  least_.fill_bytes(0xFF);
  mark_allowed(context.queue(), tree.view(), rows, bytes.data(), view());
}

KdTree::KdTree(Context& context, const Dataset& data, Progress& progress)
    : KdTree(context, data, count_up(context, data.shape.rows), {}, progress) {}

KdTree::KdTree(Context& context, const Dataset& data, Buffer<Row> order, TreeGroups groups,
               Progress& progress)
    : shape_(data.shape), rows_(tree_order(context, data, std::move(order), groups, progress)) {
  const std::size_t leaves = ceil_div(shape_.rows, kLeafRows);
  boxes_ = Buffer<Interval>(context, (view().first_leaf + leaves) * shape_.cols);
  frames_ = Buffer<LeafFrame>(context, leaves);
  offsets_ = Buffer<__half>(context, leaves * kLeafRows * round_up(shape_.cols, kStripCols));
  bias_ = Buffer<float>(context, leaves * kLeafRows);
  data.with_stored([&](auto stored) { fill_leaves(context.queue(), stored, view(), shape_.rows); });
  join_boxes(context.queue(), view());
  all_rows_ = AllowedRows(context, *this, nullptr);
  context.wait();
}

std::size_t KdTree::bytes(Shape shape) {
  return round_up(shape.rows, kLeafRows) * row_bytes(shape.cols);
}

std::size_t KdTree::row_bytes(std::size_t cols) {
  // A row's number and key are on both sides of a sort. Its share of the boxes is under a byte a
  // column.
  const std::size_t sorting = 2 * (sizeof(Row) + sizeof(std::uint64_t)) + sizeof(Row);
  const std::size_t offsets = round_up(cols, kStripCols) * sizeof(__half);
  return sorting + offsets + cols;
}

unsigned KdTree::height(std::size_t rows) {
  unsigned levels = 0;
  while (std::size_t{kLeafRows} << levels < rows) ++levels;
  return levels;
}

KdTreeView KdTree::view() const {
  return {static_cast<std::uint32_t>(shape_.cols),
          static_cast<Row>(ceil_div(shape_.rows, kLeafRows)),
          Row{1} << height(shape_.rows),
          rows_.data(),
          boxes_.data(),
          frames_.data(),
          offsets_.data(),
          bias_.data()};
}

Buffer<Row> KdTree::sort_by_leaf(Context& context, const Dataset& queries, Buffer<Row> rows) const {
  const Buffer<ListId> leaves(context, rows.size());
  queries.with_stored([&](auto stored) {
    find_leaves(context.queue(), view(), all_rows().least, stored, rows, leaves.data());
  });
  return group_by_label(context, rows, leaves.data(), frames_.size()).rows;
}

}  // namespace warpknn::cuda
