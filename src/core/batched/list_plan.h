// Decides whether a search of rows that do not fit (core/batched/list_search.h) has room for IVF
// lists, how many would repay themselves, and what a visit to one costs.
#pragma once

#include <cstddef>
#include <optional>

#include "core/batched/scan.h"

namespace warpknn {

/// The lists are scanned whenever this many visits for each row or query are waiting.
constexpr std::size_t kWaitingVisits = 4;

/// How a search divides the device's memory. Make it before anything is allocated for the search.
struct ListSearchPlan {
  /// `width` neighbours are wanted for each of the `queries`, among so many `rows`.
  struct Size {
    std::size_t rows;
    Shape queries;
    std::size_t width;
  };

  /// It has lists if the job is large enough for them and they fit, or in any case if
  /// `needs_lists`. Throws MemoryError if what it must have does not fit.
  ListSearchPlan(Backend& backend, Size size, bool needs_lists, Workers& workers);

  /// The queries that are solved exactly to tune the work, and the fewest that validate its recall.
  std::size_t sample_queries() const;

  Size size;
  /// For searching lists, beside the arrays that those take on the host. It comes first, so that a
  /// refusal asks for enough.
  std::optional<BatchedScan> lists;
  /// For passing every query by every block.
  BatchedScan blocks;
};

/// What it costs one query to be searched for, in scanned pairs, under a plan that has lists.
class ListCosts {
 public:
  /// `stats` comes from `scan_statistics` of `rows`.
  ListCosts(const ListSearchPlan& plan, const Source& rows, const SampleStatistics& stats,
            const Source& queries);

  /// To read the query and pass it by a block, beside the scan itself.
  double reading() const { return reading_; }
  /// Among the members of one list.
  double list(std::size_t members) const;
  /// Among all the rows, a block at a time.
  double every_row() const { return every_row_; }

  /// The lists to make, or 0 if none would repay itself.
  std::size_t repaying_lists(bool is_exact) const;
  /// The same where each list must be searched whole, and so should have at most `most_rows`.
  std::size_t whole_lists(std::size_t most_rows) const;

 private:
  double scanning(std::size_t rows) const { return has_tree_ ? 0 : static_cast<double>(rows); }

  ListSearchPlan::Size size_;
  /// A k-d tree searches a whole block about as fast as a part of it.
  bool has_tree_;
  std::size_t block_rows_;
  std::size_t list_rows_;
  double reading_;
  /// As `reading_`, for one of some scattered rows or queries.
  double gathering_row_;
  double gathering_query_;
  double every_row_;
  double exact_setup_;
};

}  // namespace warpknn
