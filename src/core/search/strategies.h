// The three ways to answer queries: an exact scan, a scan of the nearest cells, and a walk.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/knn/exact.h"
#include "core/verbs/searcher.h"

namespace warpknn {

/// Fewer queries than this get the calibrated recall, since an audit would solve them all. From
/// this many, an exact scan also repays sorting them into cells.
constexpr std::size_t kAuditedQueries = 1000;

/// Making cells for one search, or scanning only the nearest, repays itself from this many queries.
constexpr std::size_t kLeastBatch = 4096;

/// With this many probes for the price of one, steering would cost more than it could save.
constexpr std::size_t kUnsteeredProbes = 8;

/// Loaded rows, as the routes see them.
struct Targets {
  Reference& reference;
  DeviceTraits traits;
  Shape shape;
  Clustering clustering;
  /// `Problem::hit_factor`.
  double hit_factor;
};

Problem make_problem(const Targets& targets, const QueryJob& job, SearchEngine& engine,
                     std::size_t probes);

/// Meets any invalid query, where there is nothing to find and so no route will.
void read_all(const Queries& queries, Workers& workers);

void search_exactly(const Targets& targets, const QueryJob& job);

/// How many ranks of cells `queries` can probe for little more than one reading of the targets.
std::size_t riding_probes(const Targets& targets, std::size_t queries);

struct CellsPlan {
  double target;
  /// Calibration shows that the target is easy to reach on these rows.
  bool is_easy;
  /// As in WalkPlan.
  std::size_t audited;
  /// What it usually costs beside its exact samples, in scanned pairs.
  double probed_pairs;
};

/// Scans more and more cells until it reaches the target. Searches exactly if it does not, or if
/// pruning makes that nearly as cheap.
SearchReport search_cells(const Targets& targets, const QueryJob& job, CellsPlan plan);

struct WalkPlan {
  /// The first walk.
  Walk walk;
  double target;
  /// The user has fixed its numbers, so no other walk may follow.
  bool fixed;
  /// The queries that an audit begins with.
  std::size_t audited;
};

/// For at least kAuditedQueries. Walks, audits, and walks again with longer lists until it reaches
/// the target. Queries whose answers are unusable are solved exactly.
SearchReport walk_with_audit(const Targets& targets, const QueryJob& job, WalkPlan plan);

struct CalibratedWalks {
  /// The first walk. Unless the stages are empty, it has the list of the first.
  Walk walk;
  /// If there are none, `walk` runs once and every usable answer is kept.
  const std::vector<WalkStage>& stages;
  const Calibration& calibration;
  /// The `k` at which calibration is read, which a filter makes larger than the job's.
  std::size_t depth;
  /// What the stages reach on average, and so the least that is reported. 0 if there are none.
  double least_recall;
};

/// For fewer queries. Takes each through the stages (see WalkSchedule), and estimates the recall.
SearchReport walk_by_calibration(const Targets& targets, const QueryJob& job,
                                 const CalibratedWalks& plan);

}  // namespace warpknn
