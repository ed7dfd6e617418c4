// One query's whole search: rounding, the walk and the re-rank. Every way of launching a walk runs
// this, which is why they all give the same answers.
#pragma once

#include <cstdint>

#include "core/base/random.h"
#include "cuda/block/candidate_queue.cuh"
#include "cuda/block/reduce.cuh"

namespace warpknn::cuda {

/// An index, by position, and how to walk it.
template <typename T>
struct WalkSetup {
  OrderedRows<T> rows;
  FilterRows allowed;
  const double* centre;
  Frame frame;
  ErrorModel error;
  Lists<Row> edges;
  const Row* entries;
  std::uint32_t entry_count;
  Walk walk;
  std::uint32_t k;
  TablePlan visited;

  /// The dynamic shared memory, in this order, before any filter row.
  __host__ __device__ std::size_t list_bytes() const { return 2 * sizeof(Candidate) * walk.itopk; }
  __host__ __device__ std::size_t bytes() const { return list_bytes() + visited.bytes(); }
};

struct WalkQuery {
  /// In device memory, where other blocks of the group may have just written it.
  const double* mapped;
  /// Room for the filter row, or null to keep it in shared memory after `WalkSetup::bytes()`.
  __half* spill;
  /// A position, or `TableView::kAbsent`.
  Row hidden;
  /// `k` entries.
  Neighbour* answer;
  /// Null, or an empty list of `k` that takes the nearest allowed rows if it has enough.
  Candidate* nearest;
  /// Null, or where the walk's `flatness` goes.
  float* flatness;
};

/// A batch is limited by memory's bandwidth, and a few queries by its latency.
enum class Pace { batch, few };

/// Scores rows against one query.
template <Pace P>
struct WalkScorer {
  const __half* query;
  const FilterRows& rows;
  const Lists<Row>& edges;

  __device__ void expect(Row row) const {
    if (P == Pace::batch)
      prefetch(rows.row(row), min(tuning::kWalkPrefetchCols, rows.stride) * sizeof(__half));
  }

  __device__ void expect_edges(Row row) const { prefetch(edges[row], edges.width * sizeof(Row)); }

  __device__ float score(Row row, Candidate tail) const {
    if (P == Pace::few) return team_score<16>(query, rows, row);
    return team_score(query, rows, row, tail.exists() ? tail.score() : INFINITY);
  }
};

template <typename T, Pace P>
class BlockWalker {
 public:
  struct Storage {
    BlockFrontier::Storage frontier;
    double sums[tuning::kWalkThreads / kWarp];
    unsigned kept;
    Candidate start;  ///< the list's `start_entry` after round 0
  };

  /// `walk` stands in for the setup's, and has a list that is no longer.
  __device__ BlockWalker(const WalkSetup<T>& setup, const Walk& walk, Storage& storage,
                         unsigned char* shared)
      : setup_(setup), walk_(walk), storage_(storage), shared_(shared) {}

  /// All threads of the group call this. Its first block writes the answer.
  __device__ __forceinline__ void search(const WalkQuery& query, BlockGroup& group) {
    __half* row =
        query.spill != nullptr ? query.spill : reinterpret_cast<__half*>(shared_ + setup_.bytes());
    const RowNorm norm = round_query(query, row);
    BlockFrontier frontier(storage_.frontier, {reinterpret_cast<Candidate*>(shared_), walk_.itopk},
                           setup_.visited.at(shared_ + setup_.list_bytes()), group);
    walk(frontier, row, query.hidden);
    if (group.rank() == 0) answer(frontier, query, norm);
  }

 private:
  /// The loads that a lane has in flight while it re-ranks a row.
  static constexpr unsigned kRerankAhead = P == Pace::few ? 25 : 7;

  __device__ RowNorm round_query(const WalkQuery& query, __half* row) {
    RoundingSums sums;
    // Loaded before any is used, so that the loads overlap.
    constexpr unsigned kAhead = 4;
    const std::uint32_t cols = setup_.rows.stored.cols;
    for (std::uint32_t first = threadIdx.x; first < cols; first += kAhead * blockDim.x) {
      double values[kAhead];
      double centre[kAhead];
#pragma unroll
      for (unsigned i = 0; i < kAhead; ++i) {
        const std::uint32_t col = first + i * blockDim.x;
        values[i] = col < cols ? __ldcg(query.mapped + col) : 0;
        centre[i] = col < cols ? setup_.centre[col] : 0;
      }
#pragma unroll
      for (unsigned i = 0; i < kAhead; ++i) {
        const std::uint32_t col = first + i * blockDim.x;
        if (col < cols) row[col] = sums.round(setup_.frame.to_filter(values[i], centre[i]));
      }
    }
    for (auto col = setup_.rows.stored.cols + threadIdx.x; col < setup_.allowed.stride;
         col += blockDim.x) {
      row[col] = __float2half(0);
    }
    return RoundingSums{block_sum(sums.squared, storage_.sums), block_sum(sums.lost, storage_.sums)}
        .norm();
  }

  /// Round 0 offers the entries and the starts.
  __device__ __forceinline__ void walk(BlockFrontier& frontier, const __half* query, Row hidden) {
    const Walk& walk = walk_;
    const FilterRows& rows = setup_.allowed;
    const Draw starts{0, walk.starts, rows.rows};
    const std::uint32_t degree = setup_.edges.width;
    const std::uint32_t followed = min(walk.edges, degree);
    unsigned count = setup_.entry_count + walk.starts;
    for (std::uint32_t round = 0; count > 0; ++round) {
      const auto row_at = [&](unsigned i) {
        const Row row = round > 0 ? setup_.edges[frontier.parent(i / followed)]
                                                [followed_edge(i % followed, followed, degree)]
                        : i < setup_.entry_count ? setup_.entries[i]
                                                 : starts[i - setup_.entry_count];
        return row == hidden ? TableView::kAbsent : row;
      };
      frontier.offer(count, row_at, WalkScorer<P>{query, rows, setup_.edges});
      if (round == 0 && threadIdx.x == 0)
        storage_.start = frontier.list()[start_entry(walk.starts, walk.itopk)];
      count = round < walk.max_iterations ? frontier.choose_parents(walk.width) * followed : 0;
    }
  }

  /// Copies to `kept` the allowed rows of the list that the error model cannot rule out. Returns
  /// their number, or 0 if the trusted entries hold fewer than k. One warp calls this.
  __device__ unsigned keep(const Candidate* list, Candidate* kept, RowNorm norm) const {
    const Walk& walk = walk_;
    unsigned count = 0;
    unsigned trusted = 0;
    for (unsigned first = 0; first < walk.itopk; first += kWarp) {
      const unsigned i = first + lane();
      const bool allowed =
          i < walk.itopk && list[i].exists() && setup_.allowed.allows(list[i].position());
      const Tally tally = warp_tally(allowed);
      if (allowed) kept[count + tally.before] = list[i];
      count += tally.total;
      trusted += warp_tally(allowed && i < walk.trusted).total;
    }
    __syncwarp();
    if (trusted < setup_.k) return 0;
    const double ceiling = setup_.error.ceiling(norm, setup_.error.reach(norm, kept[setup_.k - 1]));
    unsigned near = 0;
    for (unsigned i = lane(); i < count; i += kWarp) near += kept[i].score() <= ceiling ? 1 : 0;
    return warp_sum(near);
  }

  __device__ float flatness_of(const Candidate* list) const {
    const auto score = [](Candidate entry) { return entry.exists() ? entry.score() : INFINITY; };
    return flatness([&](std::uint32_t i) { return score(list[i]); }, walk_.itopk,
                    score(storage_.start));
  }

  __device__ void answer(const BlockFrontier& frontier, const WalkQuery& query, RowNorm norm) {
    const Candidate last = frontier.list()[walk_.itopk - 1];
    Candidate* kept = frontier.spare();
    if (threadIdx.x < kWarp) {
      const unsigned count = keep(frontier.list(), kept, norm);
      if (lane() == 0) storage_.kept = count;
    } else if (threadIdx.x == kWarp && query.flatness != nullptr) {
      *query.flatness = flatness_of(frontier.list());
    }
    __syncthreads();
    const unsigned count = storage_.kept;
    for (unsigned i = threadIdx.x; i < setup_.k; i += blockDim.x) {
      if (count == 0) query.answer[i] = Neighbour::none();
      if (count > 0 && query.nearest != nullptr) query.nearest[i] = kept[i];
    }
    __syncthreads();

    // The list's room now takes the distances' bits, and each kept entry becomes its source row.
    Candidate* distances = frontier.list();
    const StoredRows<T>& stored = setup_.rows.stored;
    for (unsigned i = threadIdx.x / kTeam; i < count; i += blockDim.x / kTeam) {
      const Row row = setup_.rows.source_rows[kept[i].position()];
      if (lane() % kTeam == 0) prefetch(stored.row_values(row), stored.cols * sizeof(T));
      const double squared = team_squared<kRerankAhead>(StoredRow<double>{query.mapped, {}},
                                                        stored[row], setup_.frame);
      __syncwarp(group_mask<kTeam>());
      if (lane() % kTeam != 0) continue;
      distances[i].bits = __double_as_longlong(setup_.frame.distance(squared));
      kept[i].bits = row;
    }
    __syncthreads();

    const auto neighbour = [&](unsigned i) {
      return Neighbour{__longlong_as_double(distances[i].bits), static_cast<Row>(kept[i].bits)};
    };
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x) {
      const Neighbour own = neighbour(i);
      unsigned rank = 0;
      for (unsigned j = 0; j < count; ++j) rank += neighbour(j) < own ? 1 : 0;
      if (rank >= setup_.k) continue;
      const bool blurred =
          rank == setup_.k - 1 &&
          setup_.error.blurs(norm, last, setup_.frame.filter_distance(own.distance));
      query.answer[rank] = blurred ? Neighbour::none() : own;
    }
  }

  const WalkSetup<T>& setup_;
  const Walk& walk_;
  Storage& storage_;
  unsigned char* shared_;
};

}  // namespace warpknn::cuda
