// The whole search of one query by a block, or a group of blocks: it rounds the query to a reduced
// row, runs the beam search that `BeamSearch` defines, and re-ranks the result in double. Every
// kernel that searches an index runs this code, which is why they all give the same answers.
#pragma once

#include <cstdint>

#include "core/base/random.h"
#include "cuda/block/candidate_queue.cuh"
#include "cuda/block/reduce.cuh"

namespace warpknn::cuda {

/// An index, with its rows numbered by position, and the settings for searching it.
template <typename T>
struct BeamSetup {
  OrderedRows<T> rows;
  ReducedRows allowed;
  const double* centre;
  Scaling scaling;
  ErrorModel error;
  Lists<Row> edges;
  const Row* entries;
  std::uint32_t entry_count;
  BeamSearch beam_search;
  std::uint32_t k;
  TablePlan visited;

  /// Dynamic shared memory holds the queue's two lists, then the visited table, and then perhaps
  /// the query's reduced row, which `bytes()` does not count.
  __host__ __device__ std::size_t list_bytes() const {
    return 2 * sizeof(Candidate) * beam_search.itopk;
  }
  __host__ __device__ std::size_t bytes() const { return list_bytes() + visited.bytes(); }
};

struct BeamQuery {
  /// In device memory, where other blocks of the group may have just written it.
  const double* mapped;
  /// Global memory for the reduced row, or null to keep it in shared memory after
  /// `BeamSetup::bytes()`.
  __half* spill;
  /// The position of a row that the search must never enter, or `TableView::kAbsent`.
  Row hidden;
  /// `k` entries.
  Neighbour* answer;
  /// Null, or an empty list of `k` that takes the nearest allowed rows if it has enough.
  Candidate* nearest;
  /// Null, or where the search's `flatness` goes.
  Flatness* flatness;
};

/// What a kernel's loads are arranged for. A large batch is limited by the bandwidth of memory, and
/// a few queries by its latency.
enum class TunedFor { throughput, latency };

/// Scores rows against one query.
template <TunedFor Goal>
struct BeamScorer {
  const __half* query;
  const ReducedRows& rows;
  const Lists<Row>& edges;

  __device__ void prefetch_row(Row row) const {
    if (Goal == TunedFor::throughput)
      prefetch(rows.row(row), min(tuning::kBeamPrefetchCols, rows.stride) * sizeof(__half));
  }

  __device__ void prefetch_edges(Row row) const { prefetch(edges[row], edges.width * sizeof(Row)); }

  __device__ float score(Row row, Candidate tail) const {
    if (Goal == TunedFor::latency) return team_score<16>(query, rows, row);
    return team_score(query, rows, row, tail.exists() ? tail.score() : INFINITY);
  }
};

template <typename T, TunedFor Goal>
class BlockBeamSearcher {
 public:
  struct Storage {
    BlockCandidateQueue::Storage candidate_queue;
    double sums[tuning::kBeamThreads / kWarp];
    unsigned kept;
    Candidate start;  ///< the list's `start_entry` after round 0
  };

  /// `beam_search` takes the place of `setup.beam_search`, and its `itopk` must be no larger.
  __device__ BlockBeamSearcher(const BeamSetup<T>& setup, const BeamSearch& beam_search,
                               Storage& storage, unsigned char* shared)
      : setup_(setup), beam_search_(beam_search), storage_(storage), shared_(shared) {}

  /// All threads of the group call this. Its first block writes the answer.
  __device__ __forceinline__ void search(const BeamQuery& query, BlockGroup& group) {
    __half* row =
        query.spill != nullptr ? query.spill : reinterpret_cast<__half*>(shared_ + setup_.bytes());
    const RowNorm norm = round_query(query, row);
    BlockCandidateQueue candidate_queue(storage_.candidate_queue,
                                        {reinterpret_cast<Candidate*>(shared_), beam_search_.itopk},
                                        setup_.visited.at(shared_ + setup_.list_bytes()), group);
    beam_search(candidate_queue, row, query.hidden);
    if (group.rank() == 0) answer(candidate_queue, query, norm);
  }

 private:
  /// The loads that a lane has in flight while it re-ranks a row.
  static constexpr unsigned kRerankAhead = Goal == TunedFor::latency ? 25 : 7;

  __device__ RowNorm round_query(const BeamQuery& query, __half* row) {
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
        if (col < cols) row[col] = sums.round(setup_.scaling.to_reduced(values[i], centre[i]));
      }
    }
    for (auto col = setup_.rows.stored.cols + threadIdx.x; col < setup_.allowed.stride;
         col += blockDim.x) {
      row[col] = __float2half(0);
    }
    sums.squared = block_sum(sums.squared, storage_.sums);
    sums.lost = block_sum(sums.lost, storage_.sums);
    return sums.norm();
  }

  /// Round 0 offers the graph's entries and some random rows. Each later round offers the edges of
  /// the best rows that have not been expanded yet.
  __device__ __forceinline__ void beam_search(BlockCandidateQueue& candidate_queue,
                                              const __half* query, Row hidden) {
    const BeamSearch& beam_search = beam_search_;
    const ReducedRows& rows = setup_.allowed;
    const Draw starts{0, beam_search.starts, rows.rows};
    const std::uint32_t degree = setup_.edges.width;
    const std::uint32_t followed = min(beam_search.edges, degree);
    unsigned count = setup_.entry_count + beam_search.starts;
    for (std::uint32_t round = 0; count > 0; ++round) {
      const auto row_at = [&](unsigned i) {
        const Row row = round > 0 ? setup_.edges[candidate_queue.parent(i / followed)]
                                                [followed_edge(i % followed, followed, degree)]
                        : i < setup_.entry_count ? setup_.entries[i]
                                                 : starts[i - setup_.entry_count];
        return row == hidden ? TableView::kAbsent : row;
      };
      candidate_queue.offer(count, row_at, BeamScorer<Goal>{query, rows, setup_.edges});
      if (round == 0 && threadIdx.x == 0)
        storage_.start = candidate_queue.list()[start_entry(beam_search.starts, beam_search.itopk)];
      count = round < beam_search.max_iterations
                  ? candidate_queue.choose_parents(beam_search.width) * followed
                  : 0;
    }
  }

  /// Copies to `kept` the allowed rows of the list that the error model cannot rule out. Returns
  /// their number, or 0 if the trusted entries hold fewer than k. One warp calls this.
  __device__ unsigned keep(const Candidate* list, Candidate* kept, RowNorm norm) const {
    const BeamSearch& beam_search = beam_search_;
    unsigned count = 0;
    unsigned trusted = 0;
    for (unsigned first = 0; first < beam_search.itopk; first += kWarp) {
      const unsigned i = first + lane();
      const bool allowed =
          i < beam_search.itopk && list[i].exists() && setup_.allowed.allows(list[i].position());
      const Tally tally = warp_tally(allowed);
      if (allowed) kept[count + tally.before] = list[i];
      count += tally.total;
      trusted += warp_tally(allowed && i < beam_search.trusted).total;
    }
    __syncwarp();
    if (trusted < setup_.k) return 0;
    const double ceiling = setup_.error.ceiling(norm, setup_.error.reach(norm, kept[setup_.k - 1]));
    unsigned near = 0;
    for (unsigned i = lane(); i < count; i += kWarp) near += kept[i].score() <= ceiling ? 1 : 0;
    return warp_sum(near);
  }

  __device__ Flatness flatness_of(const Candidate* list) const {
    const auto score = [](Candidate entry) { return entry.exists() ? entry.score() : INFINITY; };
    return flatness([&](std::uint32_t i) { return score(list[i]); }, beam_search_.itopk,
                    score(storage_.start));
  }

  __device__ void answer(const BlockCandidateQueue& candidate_queue, const BeamQuery& query,
                         RowNorm norm) {
    const Candidate last = candidate_queue.list()[beam_search_.itopk - 1];
    Candidate* kept = candidate_queue.spare();
    if (threadIdx.x < kWarp) {
      const unsigned count = keep(candidate_queue.list(), kept, norm);
      if (lane() == 0) storage_.kept = count;
    } else if (threadIdx.x == kWarp && query.flatness != nullptr) {
      *query.flatness = flatness_of(candidate_queue.list());
    }
    __syncthreads();
    const unsigned count = storage_.kept;
    for (unsigned i = threadIdx.x; i < setup_.k; i += blockDim.x) {
      if (count == 0) query.answer[i] = Neighbour::none();
      if (count > 0 && query.nearest != nullptr) query.nearest[i] = kept[i];
    }
    __syncthreads();

    // The queue's two arrays are reused: the list takes the bits of each distance, and each kept
    // entry is replaced by its source row.
    Candidate* distances = candidate_queue.list();
    const StoredRows<T>& stored = setup_.rows.stored;
    for (unsigned i = threadIdx.x / kTeam; i < count; i += blockDim.x / kTeam) {
      const Row row = setup_.rows.source_rows[kept[i].position()];
      if (lane() % kTeam == 0) prefetch(stored.row_values(row), stored.cols * sizeof(T));
      const double squared = team_squared<kRerankAhead>(StoredRow<double>{query.mapped, {}},
                                                        stored[row], setup_.scaling);
      __syncwarp(group_mask<kTeam>());
      if (lane() % kTeam != 0) continue;
      distances[i].bits = __double_as_longlong(setup_.scaling.distance(squared));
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
          setup_.error.blurs(norm, last, setup_.scaling.reduced_distance(own.distance));
      query.answer[rank] = blurred ? Neighbour::none() : own;
    }
  }

  const BeamSetup<T>& setup_;
  const BeamSearch& beam_search_;
  Storage& storage_;
  unsigned char* shared_;
};

}  // namespace warpknn::cuda
