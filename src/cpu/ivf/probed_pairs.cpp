#include "cpu/ivf/probed_pairs.h"

#include <algorithm>

#include "cpu/tuning.h"

namespace warpknn::cpu {

ProbedPairs::ProbedPairs(const ScanState& state)
    : probes_(std::min(state.probed_ranks.size(), kRememberedProbes)),
      ivf_lists_(state.data.rows() * (1 + probes_)),
      presence_(state.workers, state.centres().size()) {
  const Pieces rows(state.data.rows(), rows_per_item((1 + probes_) * kMaxLanes));
  for_each_row(state.workers, rows, [&](Row row, Worker) {
    ListId* const ivf_lists = &ivf_lists_[row * (1 + probes_)];
    ivf_lists[0] = state.query_ivf_lists->ivf_list(row, 0);
    for (std::size_t i = 0; i < probes_; ++i) {
      ivf_lists[1 + i] = state.query_ivf_lists->ivf_list(row, state.probed_ranks[i]);
    }
  });
}

void ProbedPairs::remove(Rows members, MemberSet* partners, Worker worker) {
  Presence* const presence = presence_[worker].data();
  for (std::size_t i = 0; i < members.size(); ++i) {
    const MemberSet member = MemberSet::only(i);
    presence[own_list(members[i])].residents |= member;
    for (const ListId ivf_list : visited(members[i])) presence[ivf_list].probing_queries |= member;
  }
  for (std::size_t i = 0; i < members.size(); ++i) {
    MemberSet probed = presence[own_list(members[i])].probing_queries;
    for (const ListId ivf_list : visited(members[i])) probed |= presence[ivf_list].residents;
    partners[i] = partners[i].without(probed);
  }
  for (const Row member : members) {
    presence[own_list(member)] = {};
    for (const ListId ivf_list : visited(member)) presence[ivf_list] = {};
  }
}

}  // namespace warpknn::cpu
