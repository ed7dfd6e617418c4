// The nearest rows to many queries, where the rows do not fit on the device together.
//
// Passing every query by every block of rows takes time in proportion to both. So the rows are
// sorted into large IVF lists, and each list is loaded for only the queries that visit it
// (core/batched/routing.h). An exact search visits the lists that no bound rules out. An
// approximate one stops at the ratio that a sample's true neighbours show to be enough.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "core/batched/list_plan.h"
#include "core/knn/exact.h"

namespace warpknn {

struct ListSearchJob {
  ListSearchPlan& plan;
  const Source& source;
  /// These two come from `scan_statistics`.
  const SampleStatistics& stats;
  Scaling scaling;
  /// The ascending rows that may be returned, at least as many as `nearest` is wide.
  const std::vector<Row>& rows;
  const Queries& queries;
  /// Empty on entry.
  Nearest& nearest;
  Workers& workers;
  /// The queries are the source's rows, and finding itself does not count towards a row's recall.
  bool is_graph = false;
  /// With 1, the search is exact.
  double target = 1;
  double hit_factor = kHitFactor;
  std::uint64_t seed = 0;
};

/// Makes a graph search the lists even where exact search would cost less, with NN-descent inside.
struct ListDescent {
  /// The most rows that a list should have.
  std::size_t list_rows;
  /// The user has fixed its numbers, so the first attempt is the last.
  bool is_fixed;
  /// Gives a list's members their neighbours among themselves, or else returns false.
  std::function<bool(const std::vector<Row>& members)> descend;
};

struct ListSearchReport : Accuracy {
  bool is_exact = true;
  /// 0 if every query was passed by every block.
  std::size_t ivf_lists = 0;
  /// The lists that a query of an approximate search visited, on average.
  std::size_t probes = 0;
};

/// Fills `job.nearest`. `descent` may be null, and otherwise the plan must have lists.
ListSearchReport search_lists(const ListSearchJob& job, const ListDescent* descent);

}  // namespace warpknn
