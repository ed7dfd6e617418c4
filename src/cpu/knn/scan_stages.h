// The stages of core/backend/scans.h that a graph and a search have in common, on the CPU. Each
// call passes one shared ScanState to the function that does the work.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "cpu/ivf/excess.h"
#include "cpu/ivf/probe.h"
#include "cpu/ivf/triangle_pruning.h"
#include "cpu/knn/brute_force.h"
#include "cpu/knn/exact.h"
#include "cpu/knn/radius.h"
#include "cpu/knn/scan_state.h"

namespace warpknn::cpu {

/// `Sorted` is IvfScan or GraphScan, and `Knn` is the stage that it leads to. `QuerySet` is the
/// RowSet that holds the queries.
template <class Sorted, class Knn, class QuerySet>
class ScanStages : public Sorted, public Knn, public RangeScan {
 public:
  IvfMap ivf_lists() const final { return {state_.targets.starts, state_.query_starts, {}}; }

  Knn& start_lists(std::size_t width) final {
    reset_lists(width);
    return *this;
  }

  RangeScan& range_scan() final { return *this; }

  void reset_lists(std::size_t width) final { cpu::reset_lists(state_, width); }

  void probe(Range ranks) final {
    for (Row rank = ranks.begin; rank < ranks.end; ++rank) cpu::probe(state_, rank);
  }

  void probe_within(const ExcessProbe& probe) final { cpu::probe_within(state_, probe); }

  double pairs_within(const ExcessProbe& probe) final { return cpu::pairs_within(state_, probe); }

  std::vector<float> excesses(const std::vector<Row>& rows) final {
    return cpu::excesses(state_, rows);
  }

  std::vector<std::uint8_t> prune_by_triangles() final { return cpu::prune_by_triangles(state_); }

  double unpruned_pairs(const std::vector<Row>& rows) final {
    return cpu::unpruned_pairs(state_, rows);
  }

  std::vector<Row> answer_from_lists(const std::vector<Row>& rows, std::size_t depth) final {
    return cpu::answer_from_lists(state_, rows, depth);
  }

  std::vector<Row> answer_by_scan(const ScanPlan& plan, std::size_t width) final {
    return cpu::answer_by_scan(state_, plan, width);
  }

  void answer_by_brute_force(const ScanPlan& plan) final {
    cpu::answer_by_brute_force(state_, plan);
  }

  std::vector<double> distances(const std::vector<Row>& rows) final {
    return answered_distances(state_, rows);
  }

  std::vector<Row> farthest(std::size_t count) final { return cpu::farthest(state_, count); }

  std::vector<std::uint8_t> ivf_lists_within(double radius) final {
    return cpu::ivf_lists_within(state_, radius);
  }

  void find_within(const RadiusScan& scan) final { cpu::find_within(state_, scan); }

  void write() final { state_.answers.finish(state_.workers); }

 protected:
  /// `arguments` are those of `QuerySet`.
  template <class... Arguments>
  ScanStages(GraphOutput output, Workers& workers, Arguments&&... arguments)
      : queries_(std::forward<Arguments>(arguments)...), state_(queries_, output, workers) {}

  QuerySet& queries() { return queries_; }
  ScanState& state() { return state_; }
  const ScanState& state() const { return state_; }

 private:
  QuerySet queries_;
  ScanState state_;
};

}  // namespace warpknn::cpu
