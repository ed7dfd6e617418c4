// The pairs of a graph that its probes have offered already.
#pragma once

#include <cstddef>
#include <vector>

#include "cpu/knn/member_set.h"
#include "cpu/knn/scan_state.h"

namespace warpknn::cpu {

/// A probe offers a pair to both lists if one row lies in a cell that the other visits. Offering it
/// again could change neither, and most pairs of a join are such.
class ProbedPairs {
 public:
  /// Knows of the first `kRememberedProbes` probes since the lists were reset.
  explicit ProbedPairs(const ScanState& state);

  /// Takes from each `partners[i]` the members that were probed with `members[i]`.
  void remove(Rows members, MemberSet* partners, Worker worker);

 private:
  /// The members that lie in a cell, and those that visited it. Empty between calls.
  struct Presence {
    MemberSet residents;
    MemberSet probing_queries;
  };

  ListId own_list(Row row) const { return ivf_lists_[row * (1 + probes_)]; }
  Span<const ListId> visited(Row row) const {
    return {&ivf_lists_[row * (1 + probes_)] + 1, probes_};
  }

  std::size_t probes_;
  Buffer<ListId> ivf_lists_;  ///< for each row, its home and then the cells that it visited
  PerWorker<std::vector<Presence>> presence_;  ///< one for each cell
};

}  // namespace warpknn::cpu
