// Exact answers from scores in reduced precision.
//
// A scan keeps somewhat more candidates than are wanted, and they are re-ranked in double. The
// error bounds (core/metric/error_bounds.h) then *certify* a query if no row that was left out can
// be nearer than its answer. A query that fails is scanned again with a longer list, and if need be
// by brute force in double. So the answers are always those of a brute force, ties included.
#pragma once

#include <cstddef>

#include <vector>

#include "core/backend/backend.h"
#include "core/backend/scan_plan.h"

namespace warpknn {

/// A neighbour counts towards recall if it is within this factor of the last true distance.
constexpr double kHitFactor = 1 + 1e-6;

/// "auto" searches exactly wherever that costs under this many times the approximate strategy.
constexpr double kExactPremium = 1.5;

/// Whether bounds rule out so much among rows of this many columns, whatever their values, that an
/// exact search costs little more for more rows. Hamming distance has no such bounds.
constexpr bool has_few_columns(std::size_t cols, Metric metric) {
  return cols <= 8 && metric != Metric::hamming;
}

/// Whether "auto" should consider an approximate strategy at all. In few columns exact search is
/// about as fast, and no sample can confirm the highest targets.
bool is_worth_approximating(std::size_t cols, Metric metric, double target);

/// What the strategies need to know of one search for nearest neighbours.
struct ScanSetup {
  DeviceTraits traits;
  Shape shape;             ///< of the targets
  std::size_t others = 1;  ///< the neighbours to find for each query, not counting itself
  std::size_t probes = 0;  ///< how many of each query's nearest IVF lists are known
  double hit_factor = kHitFactor;
  Norm norm = Norm::l2;
};

/// Such a search, once it has candidate lists on a device.
struct Problem : ScanSetup {
  KnnScan& scan;
  /// The `IvfScan::ivf_lists` of the stage that `scan` came from.
  IvfMap ivf_lists;
  Progress& progress;

  /// Rules out the IVF lists that are too far away to improve on the candidates found so far.
  void prune() {
    ivf_lists.unpruned_lists =
        ivf_lists.count() > 1 ? scan.prune_by_triangles() : std::vector<std::uint8_t>{1};
  }

  std::size_t queries() const { return ivf_lists.query_starts.back(); }

  Shape answers() const { return {queries(), others}; }

  std::vector<Row> all_rows() const;
};

/// An exact scan takes its first thresholds from this many IVF lists.
constexpr std::size_t kSeedProbes = 2;

/// Prepares an exact search: probes the nearest IVF lists, so that each query has a bound on its
/// neighbours' distance, and prunes by those bounds.
void seed_thresholds(Problem& problem);

/// What solving every query exactly would cost with the lists as they are, in the pairs of a
/// CostModel. It is estimated from a sample.
double exact_pairs(Problem& problem);

/// How many rows each fallback took.
struct Fallbacks {
  std::size_t rescanned = 0;    ///< failed their first certificate
  std::size_t brute_force = 0;  ///< needed a scan in double
};

/// Gives ascending `rows` their exact answers.
Fallbacks solve_exactly(Problem& problem, std::vector<Row> rows);

/// The same for rows that an approximate strategy has left, pruning first by the lists that it
/// made.
Fallbacks solve_rest(Problem& problem, std::vector<Row> rows);

}  // namespace warpknn
