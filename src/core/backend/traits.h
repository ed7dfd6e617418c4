// The figures by which the core plans work for a kind of device: what sizes suit it, and what its
// steps cost beside one another.
//
// Each back end gives its own in its tuning header. They never depend on the number of threads or
// on a clock, so a plan, and hence a result, is the same in every run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "core/base/types.h"

namespace warpknn {

/// Costs are counted in *pairs* or in *columns*. A pair is one query scored against one row in a
/// scan with no pruning, and it costs `pair_columns()` columns.
struct CostModel {
  /// What a pair costs beyond its own columns, mostly for selection.
  double pair_overhead = 0;
  /// The pairs that one pair costs if hyperplane pruning has left it.
  double unpruned_pair = 1;
  /// What a pair costs under Manhattan or Hamming distance, beside one that takes a product.
  double difference_factor = 1;
  /// The pairs that one round of NN-descent costs for each row.
  double round_pairs = 0;
  /// The pairs, and the further columns, that a beam search costs for each entry of its list.
  double beam_pairs = 0;
  double beam_overhead = 0;
  /// The columns that launches and round trips cost however small the job is: for NN-descent, for
  /// an exact search, and for each entry of a beam search's list.
  double descent_latency = 0;
  double exact_latency = 0;
  double beam_latency = 0;
  /// The columns that a beam search of `DeviceTraits::lone_queries` costs instead: in all, and for
  /// each entry of its list.
  double lone_beam_latency = 0;
  double lone_entry_latency = 0;
  /// If not 0, an exact search of one query has a way of its own. That costs these columns, and as
  /// much as `single_reading_queries` in a scan.
  double single_exact_latency = 0;
  double single_reading_queries = 0;

  double pair_columns(Shape shape) const { return static_cast<double>(shape.cols) + pair_overhead; }
};

struct DeviceTraits {
  /// The mean size of an IVF list that scans efficiently.
  std::size_t ivf_list_rows = 0;
  /// The most queries in a ScanTask.
  std::size_t task_rows = 0;
  /// Scanning an IVF list for this many queries costs little more than reading it.
  std::size_t queries_per_pass = 0;
  /// An exact scan reads every row, so fewer queries than this cost as much as this many.
  std::size_t reading_queries = 1;
  /// Up to this many queries leave the device idle, so what counts is how soon each ends. That is
  /// soonest if their beam searches expand up to `lone_beam_width` rows at a time.
  std::size_t lone_queries = 0;
  std::uint32_t lone_beam_width = 1;
  /// A tight cluster gets a graph of its own only if a search of a k-d tree would look at this many
  /// of its rows (core/verbs/separated_graph.h).
  double least_separated_rows = 0;
  /// Close rows are also separated for searches, named NN-descent and streamed graphs.
  bool separates_every_job = false;
  /// The host's threads are idle while the device works, and no output is written before the end.
  bool leaves_host_idle = false;
  /// A few more probes often reach a graph's recall for less than a round of NN-descent costs.
  bool finishes_by_probes = false;
  /// Triangle pruning takes time for each pair of IVF lists. An exact search repays that from this
  /// many queries for each list.
  std::size_t pruned_queries = 1;
  CostModel costs;

  /// These traits, with costs that count pairs which are `factor` times as dear.
  DeviceTraits with_pair_cost(double factor) const {
    DeviceTraits traits = *this;
    CostModel& scaled = traits.costs;
    for (double* cost :
         {&scaled.beam_pairs, &scaled.beam_overhead, &scaled.descent_latency, &scaled.exact_latency,
          &scaled.beam_latency, &scaled.lone_beam_latency, &scaled.lone_entry_latency,
          &scaled.single_exact_latency, &scaled.single_reading_queries}) {
      *cost /= factor;
    }
    return traits;
  }

  /// These traits, with costs that count pairs scored in `norm`.
  DeviceTraits in_norm(Norm norm) const {
    DeviceTraits traits = with_pair_cost(norm == Norm::l2 ? 1 : costs.difference_factor);
    if (norm == Norm::l0) traits.costs.single_exact_latency = 0;
    return traits;
  }
};

}  // namespace warpknn
