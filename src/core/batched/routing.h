// Decides which IVF lists each query visits, where the lists are loaded one at a time: by a batched
// search (core/batched/list_search.h), or by the workers of shards.
//
// A query's *own* list is that of its nearest centre, and a row is a member of its own list. The
// *ratio* of a list is the query's distance to its centre, divided by that to the nearest centre.
// So a query on a border has several lists of a ratio near 1, and one near its centre has none.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "core/batched/kmeans.h"

namespace warpknn {

/// Which lists a query visits.
struct Reach {
  /// Apart from its own, their ratio is above the first of these, and at most the second.
  float above = 0;
  float most = HUGE_VALF;
  /// A distance of the metric, which may be infinite. The query skips the lists that are proved to
  /// have no member that near. So with every ratio, it visits every row within its radius.
  /// Any thread may call this.
  std::function<double(Row query)> radius;
  bool includes_own = false;
};

/// In each call, `numbers` are ascending, and choose among the `queries`.
class IvfRouter {
 public:
  /// `centres` are as `train_centres` gives them. The scan must have planned for kFirstRanks.
  IvfRouter(const BatchedSpace& space, std::vector<double> centres);

  /// The lists that are ranked at first. Only a query that reaches past them ranks more.
  static constexpr std::size_t kFirstRanks = 4;

  std::size_t ivf_lists() const { return centres_.size() / space_.scaling.cols; }

  /// The own list of each query in turn.
  std::vector<Row> own_lists(const Queries& queries, const std::vector<Row>& numbers) const;

  /// The ratio of every list, for each query in turn.
  std::vector<float> ratios(const Queries& queries, const std::vector<Row>& numbers) const;

  /// Calls `visit` for each list that a query reaches, on the calling thread. The queries come in
  /// no particular order. `visit` may use the scan. Returns how often it read a query.
  std::size_t route(const Queries& queries, std::vector<Row> numbers, const Reach& reach,
                    const std::function<void(Row query, Row ivf_list)>& visit) const;

 private:
  /// Calls `take(piece, rankings)` for each piece of the numbers in turn. A query's *ranking* is
  /// its `width` nearest centres.
  template <typename Take>
  void rank(const Queries& queries, const std::vector<Row>& numbers, std::size_t width,
            Take take) const;
  /// The same, but calls `take(ranking)` for each query in turn.
  template <typename Take>
  void for_each_ranking(const Queries& queries, const std::vector<Row>& numbers, std::size_t width,
                        Take take) const;

  /// Marks the places of a ranking that the query visits. Returns false, and marks none, if it
  /// reaches past them all.
  bool choose_visits(Row query, const Neighbour* ranking, std::size_t width, const Reach& reach,
                     std::uint8_t* is_visited) const;

  BatchedSpace space_;
  std::vector<double> centres_;
  double absolute_error_;
  /// The mapped distance between each two centres. Empty unless the norm is l2.
  std::vector<double> gaps_;
};

}  // namespace warpknn
