// How much a walk of an index misses, by the length of its list and by its flatness
// (core/backend/flatness.h).
//
// core/search/calibrate.h measures this with several families of queries. Searches that are too
// small to measure their own recall rely on it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/backend/device_index.h"

namespace warpknn {

/// The lengths of list that are measured, each of which is called a rung, and the numbers of
/// neighbours. Saved indexes depend on these, and on the layout of `Calibration::figures`.
constexpr std::array<std::uint32_t, 12> kItopkLadder = {16,  24,  32,  48,  64,  96,
                                                        128, 192, 256, 384, 512, 1024};
constexpr std::array<std::uint32_t, 10> kCalibratedKs = {1, 3, 6, 10, 16, 24, 32, 48, 64, 96};
constexpr std::size_t kCalibratedK = kCalibratedKs.back();

/// Walks are put in bins by their flatness. Bin 0 has the steeper half of the own rows' shortest
/// walks, bin 1 half of the rest, and so on. The last bin is flatter than any of them.
constexpr std::size_t kFlatnessBins = 12;

/// A recall under this needs only a small audit. Just above it, an audit is at its largest.
constexpr double kLooseRecall = 0.98;

enum class Family {
  own_rows,
  /// Of random pairs of rows: the hardest queries that are still among the data.
  midpoints,
  /// Nearer to one row of the pair, which is then often the nearest of all but hard to reach.
  off_centre,
};
constexpr std::array<Family, 3> kFamilies = {Family::own_rows, Family::midpoints,
                                             Family::off_centre};

/// What one kind of walk did for the queries of one family in one bin, as shares of the family.
struct BinFigures {
  double queries = 0;
  /// The true neighbours that were missed, for each of kCalibratedKs.
  std::array<double, kCalibratedKs.size()> missed{};
};

/// By family and then by bin.
using BeamFigures = std::array<std::array<BinFigures, kFlatnessBins>, kFamilies.size()>;

/// A search's answer may be kept if it falls in one of the first `bins` bins.
struct BeamStage {
  std::uint32_t itopk = 0;
  std::size_t bins = 0;
  /// The chance that a query like the rows takes this walk.
  double share = 0;
};

/// The walks that reach some recall for any query. Each query takes the first stage, and then the
/// next one that would keep an answer as flat as its last, until one is kept. If none would, it is
/// searched exactly.
struct BeamSchedule {
  std::vector<BeamStage> stages;
  /// The chance that a query like the rows is searched exactly.
  double exact_share = 1;
};

struct Calibration {
  /// Numbers from 0 to 1: the greatest overall flatness in each bin but the last, the same for
  /// local flatness, and then BeamFigures for the thin walk and for each of the first rungs. Rungs
  /// that follow one without a miss are left out. Empty if nothing has been measured, and then no
  /// method but `is_valid` may be called.
  std::vector<double> figures;
  /// The rows that the index had when it was measured.
  std::size_t rows = 0;

  /// That of an index of `rows` rows whose walks never miss.
  static Calibration flawless(std::size_t rows);

  bool is_valid() const;

  /// The bin of the overall figure, unless the local one alone is rarer still.
  std::size_t bin_of(Flatness flatness) const;

  /// Adds the figures of the next walk.
  void append(const BeamFigures& measured);

  /// The recall to expect of a walk for `k` neighbours that has ended with this flatness. One that
  /// is stopped before it can expand its list is credited only with the part that it does expand,
  /// which errs on the low side.
  double estimate_fixed(const BeamSearch& beam_search, std::size_t k, Flatness flatness) const;

  /// The same for an answer that a schedule keeps, which is never wrong by more than 0.02.
  double estimate_scheduled(const BeamSearch& beam_search, std::size_t k, Flatness flatness) const;

  /// Has no stages if no walk is known to reach `target`.
  BeamSchedule schedule(std::size_t k, double target) const;

  /// The next three only hold for queries like the rows, so they serve batches that are audited.
  /// This is the recall at the highest rung that `itopk` reaches.
  double usual_recall(std::size_t itopk, std::size_t k) const;

  /// Whether the thin walk is safely expected to reach `target`, and to stay under kLooseRecall.
  bool allows_half_degree(std::size_t k, double target) const;

  /// The shortest list that is safely expected to reach `target`, if kMaxItopk allows one.
  std::optional<std::uint32_t> choose(std::size_t k, double target) const;
};

/// The usual walk with a list of `itopk`, on an index of `rows` rows.
BeamSearch usual_beam(std::uint32_t itopk, std::size_t rows);

/// The walk of the lowest rung, along half the edges. Those that a repair has added are among the
/// rest, so it is only for batches that are audited.
BeamSearch half_degree_beam(std::uint32_t degree, std::size_t rows);

}  // namespace warpknn
