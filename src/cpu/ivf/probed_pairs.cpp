#include "cpu/ivf/probed_pairs.h"

#include <algorithm>

#include "cpu/tuning.h"

namespace warpknn::cpu {

ProbedPairs::ProbedPairs(const ScanState& state)
    : probes_(std::min(state.probed_ranks.size(), kRememberedProbes)),
      cells_(state.data.rows() * (1 + probes_)),
      presence_(state.workers, state.centres().size()) {
  const Pieces rows(state.data.rows(), rows_per_item((1 + probes_) * kMaxLanes));
  for_each_row(state.workers, rows, [&](Row row, Worker) {
    Cell* const cells = &cells_[row * (1 + probes_)];
    cells[0] = state.query_cells->cell(row, 0);
    for (std::size_t i = 0; i < probes_; ++i) {
      cells[1 + i] = state.query_cells->cell(row, state.probed_ranks[i]);
    }
  });
}

void ProbedPairs::remove(Rows members, MemberSet* partners, Worker worker) {
  Presence* const presence = presence_[worker].data();
  for (std::size_t i = 0; i < members.size(); ++i) {
    const MemberSet member = MemberSet::only(i);
    presence[home(members[i])].residents |= member;
    for (const Cell cell : visited(members[i])) presence[cell].visitors |= member;
  }
  for (std::size_t i = 0; i < members.size(); ++i) {
    MemberSet probed = presence[home(members[i])].visitors;
    for (const Cell cell : visited(members[i])) probed |= presence[cell].residents;
    partners[i] = partners[i].without(probed);
  }
  for (const Row member : members) {
    presence[home(member)] = {};
    for (const Cell cell : visited(member)) presence[cell] = {};
  }
}

}  // namespace warpknn::cpu
