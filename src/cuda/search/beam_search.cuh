// Beam search of an index's graph on the GPU, as in CAGRA. block/beam_searcher.cuh searches for one
// query, and this file launches it in two ways: `search_in_bulk` for throughput on many queries,
// and `search_pinned` for latency on a few. Both have filled the job's output when they return.
#pragma once

#include <algorithm>

#include "cuda/block/beam_searcher.cuh"
#include "cuda/data/dataset.cuh"

namespace warpknn::cuda {

/// A SearchGraph on the device, with its rows numbered by position.
struct DeviceGraph {
  Buffer<Row> edges;
  std::uint32_t degree = 0;
  Buffer<Row> entries;
  /// The position of each source row.
  Buffer<Row> positions;
};

DeviceGraph load_graph(Context& context, Workers& workers, const Dataset& data,
                       const SearchGraph& graph);

struct BeamJob {
  const Dataset& data;
  const DeviceGraph& graph;
  ReducedRows allowed;
  const QueryJob& queries;
  const BeamSearch& beam_search;
};

/// Searches for packets of queries as they arrive, with a block for each query.
class BulkBeamSearch {
 public:
  /// All are indexed by the query's number. The last two may be null; see BeamQuery.
  struct Results {
    Lists<Neighbour> answers;
    Lists<Candidate> nearest;
    Flatness* flatness = nullptr;
  };

  /// All that `job` refers to outlives this.
  BulkBeamSearch(Context& context, const BeamJob& job, Results results);

  /// What to pass to the upload of the queries. It must not outlive this object.
  QueryConsumer consumer(const Queue& device) const;

 private:
  BeamJob job_;
  Results results_;
  Buffer<__half> spill_;
  Buffer<Row> hidden_;
};

/// Fills the job's output, and keeps no query.
void search_in_bulk(Context& context, const BeamJob& job);

/// Fills the job's output through the pinned queue, a few queries at a time, with a block or a
/// group of blocks for each. `device` gives the limits, and its stream is not used.
/// `BeamSearch::hidden` must be null.
void search_pinned(const Queue& device, const BeamJob& job);

template <typename T>
struct BeamLaunch {
  BeamSetup<T> setup;
  /// The query's reduced row does not fit in shared memory, and is kept in global memory.
  bool spills;
  std::size_t shared_bytes;
};

/// Shares out `available` bytes of dynamic shared memory: first to the candidate queue, then to the
/// query, and then to enlarging the table of visited rows, so that it seldom has to forget any.
template <typename T>
BeamLaunch<T> plan_beam(const BeamJob& job, StoredRows<T> stored, std::size_t available) {
  const Dataset& data = job.data;
  BeamSetup<T> setup{};
  setup.rows = {stored, data.source_rows.data()};
  setup.allowed = job.allowed;
  setup.centre = data.centre.data();
  setup.scaling = data.scaling;
  setup.error = data.error;
  setup.edges = {job.graph.edges.data(), job.graph.degree};
  setup.entries = job.graph.entries.data();
  setup.entry_count = job.graph.entries.size();
  setup.beam_search = job.beam_search;
  setup.k = job.queries.output.k;
  setup.visited = TablePlan(BlockCandidateQueue::least_slots(job.beam_search.itopk));

  const bool spills = setup.bytes() + job.allowed.stride * sizeof(__half) > available;
  const std::size_t query_bytes = spills ? 0 : job.allowed.stride * sizeof(__half);
  const std::size_t wanted = std::min<std::size_t>(
      job.beam_search.itopk * std::min(job.beam_search.edges, job.graph.degree),
      tuning::kBeamTableSlots);
  while (setup.visited.slots() < wanted &&
         setup.bytes() + setup.visited.bytes() + query_bytes <= available) {
    setup.visited = TablePlan(2 * setup.visited.slots());
  }
  return {setup, spills, setup.bytes() + query_bytes};
}

}  // namespace warpknn::cuda
