// The arithmetic of k-means on the CPU (core/ivf/kmeans.h): the centres, and which of them are
// nearest to each row.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>
#include <vector>

#include "core/backend/backend.h"
#include "cpu/base/groups.h"
#include "cpu/data/dataset.h"
#include "cpu/data/points.h"
#include "cpu/knn/score_form.h"
#include "cpu/knn/scorer.h"

namespace warpknn::cpu {

/// The centres of k-means, in the units of the reduced rows. They are coded if the rows are. The
/// coded rows and centres are then the points by which IVF lists are made and pruned.
class Centres {
 public:
  /// `rows` is the form in which the rows of `data` are scored.
  Centres(const Dataset& data, const ScoreForm& rows, const KmeansParams& kmeans, Scoring& scoring);

  std::size_t size() const { return points_.size(); }
  const Table& table() const { return codes_ ? codes_->table() : points_.table(); }

  /// The `ErrorModel::accumulation` of a centre's scores.
  double accumulation() const { return accumulation_; }

  /// About how far a row is from the hyperplane that bisects two centres, given their scores for
  /// it.
  float distance_to_bisector(Candidate own, Candidate other) const {
    const float factor = gaps_[own.position() * size() + other.position()];
    return std::min((other.score() - own.score()) * factor, kGreatestReduced);
  }

 private:
  void move_to_means(const Dataset& data, const Groups& groups, Workers& workers);
  void renumber(Scoring& scoring);
  /// Fills `gaps_` with `from_score(score)`, for the score of each pair of centres.
  template <class FromScore>
  void tabulate(Scoring& scoring, FromScore from_score);

  Points points_;
  std::optional<Codes> codes_;
  double accumulation_;
  Buffer<float> gaps_;  ///< once constructed, 0.5 over the distance of each pair of centres
};

/// One of a row's nearest IVF lists, and the distance from the row to that list's border with its
/// own. The distance keeps the upper half of a float's bits.
class NearList {
 public:
  NearList(Row ivf_list, float border) {
    std::memcpy(&bits_, &border, sizeof bits_);
    bits_ = (bits_ & ~kListBits) | ivf_list;
  }

  ListId ivf_list() const { return static_cast<ListId>(bits_ & kListBits); }

  float border() const {
    const std::uint32_t bits = bits_ & ~kListBits;
    float border = 0;
    std::memcpy(&border, &bits, sizeof border);
    return border;
  }

 private:
  static constexpr std::uint32_t kListBits = std::numeric_limits<ListId>::max();

  std::uint32_t bits_ = 0;
};

/// The nearest centres of each of some rows, as `assign` ranks them. It follows the rows if they
/// are reordered.
class Placement {
 public:
  /// `table` has the `rows` in the form of the centres, and all three must outlive this. It can
  /// give each row from 1 to 64 IVF lists, `probes`, but starts with at most `kFirstRankedLists`.
  Placement(const RowSet& rows, const Table& table, const Centres& centres, std::size_t probes,
            Scoring& scoring);

  const Centres& centres() const { return centres_; }
  std::size_t probes() const { return probes_; }
  std::size_t ranked() const { return ranked_; }

  /// A row's IVF list, with the score of its centre. No other centre scores less.
  Candidate own_centre(Row position) const { return own_centre_[rows_.source_row(position)]; }

  /// The IVF list of one of the source's rows.
  Row list_of_source(Row row) const { return own_centre_[row].position(); }

  /// The `ranked()` IVF lists with the nearest centres to a row, its own first.
  Span<const NearList> near_lists(Row position) const {
    return {&nearest_[rows_.source_row(position) * ranked_], ranked_};
  }

  /// Gives each row at least `count` `near_lists`, or else all that it can have.
  void rank_at_least(std::size_t count, Scoring& scoring);

  /// Frees the `near_lists`, and leaves `ranked()` at 0.
  void forget_near_lists();

  /// Ascending `positions`, grouped by their own IVF list.
  Groups group_by_own_list(Rows positions) const;

 private:
  void rank_ivf_lists(std::size_t count, Scoring& scoring);

  const RowSet& rows_;
  const Table& table_;
  const Centres& centres_;
  std::size_t probes_;
  std::size_t ranked_ = 0;
  /// Both by source row.
  Buffer<NearList> nearest_;
  std::vector<Candidate> own_centre_;
};

}  // namespace warpknn::cpu
