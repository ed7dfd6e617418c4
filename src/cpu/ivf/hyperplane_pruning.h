// Which cells a single query can skip.
//
// Every row lies on its own centre's side of the plane that bisects that centre and any other. So
// a query that is further from the plane than from its neighbours has none of them behind it. With
// many columns this rules out most cells, where the triangle inequality rules out almost none.
#pragma once

#include <cstddef>
#include <vector>

#include "cpu/knn/scan_state.h"

namespace warpknn::cpu {

/// Targets of one cell, by position.
struct IvfListPart {
  Row ivf_list = 0;
  Range rows;
};

class HyperplanePruner {
 public:
  /// One query, and the `ErrorModel::ceiling` of its neighbours.
  struct Query {
    Row position = 0;
    float ceiling = 0;
  };

  /// Takes between 1 and `kBlockRows` ascending queries. The state must have cells.
  HyperplanePruner(ScanState& state, Span<const Query> queries, Worker worker);

  /// For each of up to `kBlockRows` parts, the numbers of the queries that may need it.
  Groups prune_by_hyperplanes(Span<const IvfListPart> parts) const;

 private:
  struct Bound {
    std::size_t own_list;  ///< its cell, as an entry of `assignments_`
    double reach;          ///< no neighbour's filter row is further than this from the query's
    double base;  ///< the score of its own centre, plus the errors that no other cell affects
  };

  /// A query whose room in some cell is not negative.
  struct Room {
    Row query;  ///< an entry of `bounds_`
    double size;
  };

  struct Rooms {
    std::vector<Room> all;
    std::vector<std::size_t> ends;  ///< in `all`, by part
  };

  Rooms find_rooms(Span<const IvfListPart> parts) const;
  double error_of(Row ivf_list) const;
  std::vector<double> gaps(Rows ivf_lists) const;
  std::vector<double> margins(IvfListPart part) const;

  const ScanState& state_;
  Scorer& scorer_;
  Worker worker_;
  std::vector<Row> positions_;
  std::vector<Row> assignments_;  ///< the different cells of the queries
  std::vector<Bound> bounds_;
};

}  // namespace warpknn::cpu
