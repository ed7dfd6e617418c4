#include "cuda/exact_index/inverted_search.cuh"

#include <algorithm>

#include "cuda/exact_index/common_columns.cuh"
#include "cuda/exact_index/overlap_bound.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/tuning.cuh"
#include "cuda/warp/partition.cuh"
#include "cuda/warp/select.cuh"
#include "cuda/warp/sum_table.cuh"

namespace warpknn::cuda {
namespace {

constexpr unsigned kWarps = 2;
constexpr unsigned kBlocks = tuning::kInvertedWarps / kWarps;
constexpr unsigned kSlots = tuning::kInvertedSlots;
constexpr unsigned kAhead = tuning::kPostingsAhead;

using Sums = SumTable<kSlots>;

struct SearchJob {
  InvertedView index;
  SparseView queries;
  Row query_count;
  bool is_graph;
  const std::uint8_t* allowed;
  ListView<Neighbour> answers;
  /// For each value of the queries: which of its column's postings lie in the current window. All
  /// zero at first.
  Range* cursors;
  /// The next query that no warp has taken.
  Row* next;
};

struct WarpMemory {
  Sums::Memory sums;
  /// Source rows that wait until every lane has one to measure.
  Row shortlist[2 * kWarp];
};

struct PairSum {
  double sum = 0;
  bool shares_column = false;
};

/// Sums the terms of two rows' differences, in order of column.
template <Norm N>
__device__ inline PairSum merge_rows(SparseRow x, SparseRow y) {
  PairSum pair;
  for (std::uint32_t i = 0, j = 0; i < x.count || j < y.count;) {
    const std::uint32_t left = i < x.count ? x.places[i] : UINT32_MAX;
    const std::uint32_t right = j < y.count ? y.places[j] : UINT32_MAX;
    const double own = left <= right ? x.values[i++] : 0;
    const double theirs = right <= left ? y.values[j++] : 0;
    pair.sum += column_term(N, own - theirs);
    pair.shares_column |= left == right;
  }
  return pair;
}

/// The sum of `count` over this lane and those below it.
__device__ inline std::uint32_t warp_running_sum(std::uint32_t count) {
#pragma unroll
  for (unsigned step = 1; step < kWarp; step *= 2) {
    const std::uint32_t below = __shfl_up_sync(kAllLanes, count, step);
    if (lane() >= step) count += below;
  }
  return count;
}

/// The first lane whose `end` is above `item`. The ends ascend, and the last is above every item.
__device__ inline unsigned owner_of(std::uint32_t item, std::uint32_t end) {
  unsigned owner = 0;
#pragma unroll
  for (unsigned step = kWarp / 2; step > 0; step /= 2)
    owner += warp_read(end, owner + step - 1) <= item ? step : 0;
  return owner;
}

/// One query's search. All lanes call every method, and a lane keeps the cursors of every 32nd
/// value.
template <Norm N>
class QuerySearch {
 public:
  __device__ QuerySearch(const SearchJob& job, Row number, WarpMemory& memory)
      : job_(job),
        index_(job.index),
        memory_(memory),
        query_(job.queries[number]),
        cursors_(job.cursors + job.queries.starts[number]),
        self_(job.is_graph ? number : Neighbour::none().row),
        bound_(query_.size(index_.scaling.metric), query_.count, index_.longest),
        skipped_(job.index, query_),
        answer_(WarpList<Neighbour>::emptied(job.answers[number], job.answers.width)) {}

  __device__ void run() {
    for (Range window{0, index_.row_count}; window.size() > 0;) {
      const std::size_t postings = find_postings(window);
      const Row length = length_for(postings, window.size());
      // A window that is too full for the table is tried again with the new length.
      if (window.size() <= kSlots || postings <= Sums::kMostHashed) {
        if (postings > 0) search_window(window);
        window.begin = window.end;
        if (N == Norm::l2 && window.begin < index_.row_count &&
            skipped_.update(window.begin, bound_))
          move_cursors(window.begin);
      }
      window.end = min(window.begin + length, index_.row_count);
    }
    measure(waiting_);
    offer_disjoint_rows();
  }

 private:
  /// The length of a window that suits postings as dense as these. Hashing must at least double it.
  __device__ Row length_for(std::size_t postings, Row rows) const {
    const std::size_t hashed = std::size_t{rows} * (Sums::kMostHashed / 3 * 2) / (postings + 1);
    return hashed < 2 * kSlots ? kSlots : min(hashed, std::size_t{index_.row_count});
  }

  /// Moves the start of each cursor past the postings before `position`.
  __device__ void move_cursors(Row position) const {
    for (std::uint32_t i = lane(); i < query_.count; i += kWarp) {
      const Posting* const postings = index_.postings_of(query_.places[i]);
      cursors_[i].begin =
          partition_point({cursors_[i].begin, index_.posting_count(query_.places[i])},
                          [&](Row posting) { return postings[posting].position < position; });
    }
  }

  /// Moves the end of each cursor to the end of the window, and returns the postings within it.
  __device__ std::size_t find_postings(Range window) const {
    std::size_t total = 0;
    for (std::uint32_t i = lane(); i < query_.count; i += kWarp) {
      const Posting* const postings = index_.postings_of(query_.places[i]);
      const Row first = cursors_[i].begin;
      const Row count = index_.posting_count(query_.places[i]);
      const Row most = skipped_.contains(count) ? first : min(count, first + window.size());
      const Row end = partition_point(
          {first, most}, [&](Row posting) { return postings[posting].position < window.end; });
      cursors_[i].end = end;
      total += end - first;
    }
    return warp_sum(total);
  }

  __device__ void search_window(Range window) {
    const double smallest = index_.sizes[window.begin];
    const double largest = index_.sizes[window.end - 1];
    const Sums sums(memory_.sums, window);
    for (std::uint32_t first = 0; first < query_.count; first += kWarp) add_shares(first, sums);

    int least = bound_.least_share(smallest, largest) - skipped_.share();
    sums.for_each(least, [&](bool is_near, Row position, int share) {
      const Row row = is_near ? index_.source_rows[position] : 0;
      if (is_near && (smallest < largest || skipped_.share() > 0)) {
        const double size = index_.sizes[position];
        is_near = share >= bound_.least_share(size, size) - skipped_share(position);
      }
      const bool is_listed = is_near && allows(row);
      const Tally listed = warp_tally(is_listed);
      if (is_listed) memory_.shortlist[waiting_ + listed.before] = row;
      waiting_ += listed.total;
      if (waiting_ < kWarp) return;
      measure(kWarp);
      least = bound_.least_share(smallest, largest) - skipped_.share();
    });
  }

  /// The most that the skipped columns add to the shares of one row.
  __device__ int skipped_share(Row position) const {
    if (skipped_.share() == 0) return 0;
    return __double2int_ru(static_cast<double>(skipped_.share()) * index_.common_shares[position]);
  }

  /// Adds the window's postings for 32 of the query's values, from `first` on, and moves their
  /// cursors past them. The lanes divide all those postings evenly.
  __device__ void add_shares(std::uint32_t first, const Sums& sums) const {
    std::uint32_t count = 0;
    std::size_t start = 0;
    float weight = 0;
    if (const std::uint32_t i = first + lane(); i < query_.count) {
      const Range cursor = cursors_[i];
      cursors_[i].begin = cursor.end;
      count = cursor.size();
      start = index_.column_starts[query_.places[i]] + cursor.begin;
      weight = bound_.weight(query_.values[i]);
    }
    const std::uint32_t end = warp_running_sum(count);
    const std::uint32_t total = warp_read(end, kWarp - 1);
    const std::size_t origin = start - (end - count);
    for (std::uint32_t done = 0; done < total; done += kAhead * kWarp) {
      // Loaded before any is used, so that the loads overlap.
      Posting postings[kAhead];
      float weights[kAhead];
#pragma unroll
      for (unsigned i = 0; i < kAhead; ++i) {
        const std::uint32_t item = min(done + i * kWarp + lane(), total - 1);
        const unsigned owner = owner_of(item, end);
        postings[i] = index_.postings[warp_read(origin, owner) + item];
        weights[i] = warp_read(weight, owner);
      }
#pragma unroll
      for (unsigned i = 0; i < kAhead; ++i) {
        if (done + i * kWarp + lane() < total)
          sums.add(postings[i].position, bound_.share(weights[i], postings[i].code));
      }
    }
  }

  /// Moves the last `count` rows of the shortlist to the answer, if they are near enough.
  __device__ void measure(unsigned count) {
    waiting_ -= count;
    skipped_.count_measured(count);
    __syncwarp();
    Neighbour found = Neighbour::none();
    if (lane() < count) {
      const Row row = memory_.shortlist[waiting_ + lane()];
      found = neighbour(merge_rows<N>(query_, index_.rows[row]).sum, row);
    }
    __syncwarp();
    answer_.insert(found);
    bound_.limit_to(answer_.last().distance, index_.scaling);
  }

  /// Offers the rows that share no column with the query. Their distances ascend with position.
  __device__ void offer_disjoint_rows() {
    for (Row first = 0; first < index_.row_count;) {
      const Row position = min(first + lane(), index_.row_count - 1);
      const double size = index_.sizes[position];
      const Neighbour found = neighbour(bound_.size() + size, index_.source_rows[position]);
      const bool is_offered = position == first + lane() && found < answer_.last() &&
                              allows(found.row) &&
                              !merge_rows<N>(query_, index_.rows[found.row]).shares_column;
      answer_.insert(is_offered ? found : Neighbour::none());

      first += kWarp;
      const Neighbour farthest = warp_read(found, kWarp - 1);
      if (farthest.distance > answer_.last().distance || first >= index_.row_count) return;
      if (farthest < answer_.last()) continue;
      // Later rows of this size lose the tie too. A larger size may round to the same distance.
      const double tied = warp_read(size, kWarp - 1);
      first = partition_point({first, index_.row_count},
                              [&](Row later) { return index_.sizes[later] <= tied; });
    }
  }

  __device__ bool allows(Row row) const {
    return row != self_ && (job_.allowed == nullptr || job_.allowed[row] != 0);
  }

  __device__ Neighbour neighbour(double sum, Row row) const {
    return {index_.scaling.distance(squared_from_sum(N, sum)), row};
  }

  const SearchJob& job_;
  const InvertedView& index_;
  WarpMemory& memory_;
  SparseRow query_;
  Range* cursors_;
  Row self_;
  OverlapBound<N> bound_;
  SkippedColumns skipped_;
  WarpList<Neighbour> answer_;
  /// The rows on the shortlist.
  unsigned waiting_ = 0;
};

template <Norm N>
__global__ __launch_bounds__(kWarps* kWarp, kBlocks) void inverted_search_kernel(SearchJob job) {
  __shared__ WarpMemory memory[kWarps];
  const long long deadline = clock64() + tuning::kInvertedLaunchCycles;
  do {
    const Row query = warp_read(lane() == 0 ? atomicAdd(job.next, 1) : 0, 0);
    if (query >= job.query_count) return;
    QuerySearch<N>(job, query, memory[threadIdx.x / kWarp]).run();
  } while (__all_sync(kAllLanes, clock64() < deadline));
}

}  // namespace

void search_postings(Context& context, const InvertedView& index, const InvertedSearch& search) {
  const auto count = static_cast<Row>(search.queries.rows());
  const Buffer<Range> cursors = zeros<Range>(context, search.queries.values.size());
  const Buffer<Row> next = zeros<Row>(context, 1);
  const SearchJob job{index,          search.queries.view(),
                      count,          search.queries.starts.data() == index.rows.starts,
                      search.allowed, search.answers,
                      cursors.data(), next.data()};
  const Norm norm = index.scaling.norm();
  const Kernel kernel("inverted_search", norm == Norm::l2   ? inverted_search_kernel<Norm::l2>
                                         : norm == Norm::l1 ? inverted_search_kernel<Norm::l1>
                                                            : inverted_search_kernel<Norm::l0>);
  const std::size_t blocks =
      std::min<std::size_t>(ceil_div(count, kWarps), kBlocks * context.queue().processors);
  for (Row taken = 0; taken < count; taken = next.to_host()[0]) {
    context.checkpoint(static_cast<double>(taken) / count);
    kernel.launch(context.queue(), {blocks, kWarps * kWarp}, job);
  }
}

}  // namespace warpknn::cuda
