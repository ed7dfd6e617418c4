// Exact indexes: data structures that find the exact neighbours of a query while looking at few of
// the rows. A k-d tree serves rows that have few columns, and an inverted index very sparse ones.
//
// Both work on mapped rows in double, so neither needs reduced rows, IVF lists or a certificate.
// Their answers have the same bits as those of a scan.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "core/backend/device_index.h"
#include "cpu/data/dataset.h"
#include "cpu/exact_index/shortlist.h"

namespace warpknn::cpu {

/// One thread's scratch for the searches of an ExactIndex. An answer lasts until the next search.
class ExactSearcher {
 public:
  virtual ~ExactSearcher() = default;

  /// The nearest other rows to one of the data's own.
  virtual const Neighbour* search_row(Row row) = 0;

  /// Calls `take` with the nearest rows to each of `some` queries, in turn.
  using Take = std::function<void(Row query, const Neighbour* answer)>;
  virtual void search_queries(const Queries& queries, Range some, const Take& take) = 0;

  /// What all its searches so far have cost, in the columns of a CostModel.
  double cost = 0;
};

class ExactIndex {
 public:
  virtual ~ExactIndex() = default;

  virtual std::unique_ptr<ExactSearcher> searcher(Wanted wanted) const = 0;

  /// Every row, in the order in which they are searched for most quickly.
  virtual Rows order() const = 0;
};

/// Whether some kind of exact index could serve these rows. It takes constant time.
bool may_have_exact_index(const Dataset& data);

/// What a query like the rows is expected to cost with that index, in the pairs of a CostModel.
/// This takes much less time than building it.
double expected_pairs(const Dataset& data, Workers& workers);

/// `data` must outlive the index, and must not be reordered.
std::unique_ptr<ExactIndex> make_exact_index(const Dataset& data, Workers& workers);

/// The same as `expected_pairs`, from a few searches of the index itself.
double measured_pairs(const ExactIndex& index, const Dataset& data, Workers& workers);

/// These two try a few queries first. They fill the output and return true, unless those cost over
/// `most_pairs` each.
bool write_graph(const ExactIndex& index, const Dataset& data, GraphOutput output,
                 double most_pairs, Workers& workers);
bool write_answers(const ExactIndex& index, const QueryJob& job, double most_pairs);

}  // namespace warpknn::cpu
