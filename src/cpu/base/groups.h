// Row numbers grouped by IVF list, with a stable counting sort: rows that are given in ascending
// order are ascending within each group.
#pragma once

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

#include "core/base/types.h"
#include "cpu/base/parallel.h"
#include "cpu/knn/scorer.h"

namespace warpknn::cpu {

using ListId = std::uint16_t;

/// Some members of one group, few enough to be scored as one Block.
struct Chunk {
  Row ivf_list = 0;
  Rows members;
};

/// Group g is `members[starts[g]]` up to, but not including, `members[starts[g + 1]]`.
struct Groups {
  std::vector<Row> starts;
  std::vector<Row> members;

  Range range(std::size_t ivf_list) const { return {starts[ivf_list], starts[ivf_list + 1]}; }
  Rows rows(Range range) const { return {members.data() + range.begin, range.size()}; }

  /// Cuts every group into chunks, which are small enough to occupy all of `workers`.
  std::vector<Chunk> chunks(const Workers& workers) const {
    const std::size_t longest = fair_block(members.size(), workers);
    std::vector<Chunk> all;
    for (Row ivf_list = 0; ivf_list + 1 < starts.size(); ++ivf_list) {
      const Pieces blocks = blocks_of(range(ivf_list), longest);
      for (std::size_t i = 0; i < blocks.size(); ++i) all.push_back({ivf_list, rows(blocks[i])});
    }
    return all;
  }
};

/// Sorts `rows` into `count` groups, where `ivf_list_of(i)` is the group of `rows[i]`.
template <class IvfListOf>
Groups group(Rows rows, std::size_t count, IvfListOf ivf_list_of) {
  Groups groups = {std::vector<Row>(count + 1), std::vector<Row>(rows.size())};
  std::vector<ListId> ivf_lists(rows.size());
  for (Row i = 0; i < rows.size(); ++i) ++groups.starts[(ivf_lists[i] = ivf_list_of(i)) + 1];
  std::partial_sum(groups.starts.begin(), groups.starts.end(), groups.starts.begin());
  std::vector<Row> next = groups.starts;
  for (Row i = 0; i < rows.size(); ++i) groups.members[next[ivf_lists[i]]++] = rows[i];
  return groups;
}

}  // namespace warpknn::cpu
