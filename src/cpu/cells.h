// The k-means cells that order the rows, and what their geometry rules out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/backend.h"
#include "cpu/dataset.h"
#include "cpu/lists.h"
#include "cpu/scorer.h"

namespace warpknn::cpu {

using Cell = std::uint16_t;

/// Numbers grouped by cell, and ascending within each group.
struct Groups {
  std::vector<Row> starts;
  std::vector<Row> members;

  Range range(std::size_t cell) const { return {starts[cell], starts[cell + 1]}; }
  Rows rows(Range range) const { return {members.data() + range.begin, range.size()}; }
};

/// Points in filter space.
class Centres {
 public:
  explicit Centres(Shape shape);
  Centres(const Centres&) = delete;
  Centres& operator=(const Centres&) = delete;

  std::size_t size() const { return norms_.size(); }
  const Table& table() const { return table_; }

  /// Moves each centre to the mean of its group of the data's rows, if the group has any.
  void move_to_means(const Dataset& data, const Groups& groups);

 private:
  std::vector<float> values_;
  std::vector<float> origin_;
  std::vector<float> norms_;
  Table table_;
};

class Cells {
 public:
  /// Finds the cells, and puts `data` in their order.
  Cells(Dataset& data, const Clustering& clustering, PerWorker<Scorer>& scorers);

  std::size_t size() const { return centres_.size(); }
  const std::vector<Row>& starts() const { return starts_; }
  Range range(std::size_t cell) const { return {starts_[cell], starts_[cell + 1]}; }
  const Dataset& data() const { return data_; }
  const Table& centres() const { return centres_.table(); }

  /// A row's cell, with the score of its centre. No other centre scores less.
  Candidate own_centre(Row position) const { return own_centre_[data_.source_row(position)]; }

  /// Positions, grouped by their `rank`-th nearest cell.
  Groups visitors(std::size_t rank);

  /// `CellMap::needs`, where each row's neighbours are as near as its list's entry `last`.
  std::vector<std::uint8_t> needs(const Lists& lists, std::size_t last) const;

 private:
  template <class Visit>
  void find_nearest(Rows rows, std::size_t count, Visit visit) const;

  void train(const Clustering& clustering);
  void rank_cells(std::size_t count);
  std::vector<CellExtent> extents(const Lists& lists, std::size_t last) const;

  const Dataset& data_;
  PerWorker<Scorer>& scorers_;
  Centres centres_;
  std::vector<Row> starts_;
  std::size_t probes_;
  std::size_t ranked_ = 0;  ///< the ranks in `nearest_`
  /// By source row: for each rank in turn its cell, and the score of its own centre.
  Buffer<Cell> nearest_;
  std::vector<Candidate> own_centre_;
};

}  // namespace warpknn::cpu
