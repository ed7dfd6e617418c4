// The pairs of a graph that its probes have offered already.
#pragma once

#include <cstddef>
#include <vector>

#include "cpu/knn/member_set.h"
#include "cpu/knn/scan_state.h"

namespace warpknn::cpu {

/// The pairs that probes have scored already. A probe offers a pair to both its candidate lists if
/// one row lies in an IVF list that the other probes. Offering it again could change neither, and
/// most pairs of a join are of this kind.
class ProbedPairs {
 public:
  /// Knows of the first `kRememberedProbes` probes since the lists were reset.
  explicit ProbedPairs(const ScanState& state);

  /// Takes from each `partners[i]` the members that were probed with `members[i]`.
  void remove(Rows members, MemberSet* partners, Worker worker);

 private:
  /// The members that lie in one IVF list, and those that probed it. Both are empty between calls.
  struct Presence {
    MemberSet residents;
    MemberSet probing_queries;
  };

  ListId own_list(Row row) const { return ivf_lists_[row * (1 + probes_)]; }
  Span<const ListId> visited(Row row) const {
    return {&ivf_lists_[row * (1 + probes_)] + 1, probes_};
  }

  std::size_t probes_;
  Buffer<ListId> ivf_lists_;  ///< for each row, its own IVF list and then those that it probed
  PerWorker<std::vector<Presence>> presence_;  ///< one for each IVF list
};

}  // namespace warpknn::cpu
