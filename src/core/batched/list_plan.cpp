#include "core/batched/list_plan.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/errors.h"
#include "core/batched/routing.h"

namespace warpknn {
namespace {

struct ListTraits {
  /// A query is read once for each IVF list or block that it visits, which costs as much as
  /// scanning about this many rows. So IVF lists are at least this large.
  std::size_t reading_rows;
  /// What a visit costs beside that, however narrow the query is, in rows times their columns.
  double visit_columns;
  /// How many times as long it takes to read scattered rows that lie by column.
  double scattered_reading;
  /// An exact search may gain nothing from lists, so it must stand to gain this many times their
  /// cost, unless its rows have few columns.
  double exact_setup;
  std::size_t sample_queries;
};

/// Solving a sample uploads every row again. On a GPU that costs more than the comparisons do, so a
/// larger sample is nearly free there.
constexpr ListTraits kGpuListTraits{32768, 1.3e7, 2, 2, 6144};
constexpr ListTraits kHostListTraits{4096, 0, 1, 1, 1536};

constexpr ListTraits list_traits(bool is_host) {
  return is_host ? kHostListTraits : kGpuListTraits;
}

/// Fewer lists than this would spare a query little.
constexpr std::size_t kLeastLists = 8;
constexpr std::size_t kLeastWholeLists = 4;
/// Making the lists and solving the samples costs about as much as reading every row this often,
/// beside gathering each list's members.
constexpr std::size_t kSetupReadings = 5;
/// A list has at least this many members for each neighbour that is wanted.
constexpr std::size_t kMembersPerNeighbour = 16;
/// Narrower rows are padded to this many columns, or cost as much as if they were.
constexpr std::size_t kLeastScannedCols = 64;

/// What lists take on the host for each row or query: a few row numbers, a share of the centres, an
/// entry of a ranking, and the waiting visits, whose vectors may take twice their size.
constexpr std::size_t kListBytes =
    4 * sizeof(Row) + sizeof(double) + sizeof(Neighbour) + 2 * kWaitingVisits * sizeof(Row);

std::size_t nearest_bytes(ListSearchPlan::Size size) {
  return size.queries.rows * size.width * sizeof(Neighbour);
}

std::optional<BatchedScan> plan_lists(Backend& backend, ListSearchPlan::Size size, bool is_needed,
                                      Workers& workers) try {
  const std::size_t reading_rows = list_traits(MemoryPlan(backend).is_host()).reading_rows;
  const bool is_large =
      size.rows >= kLeastLists * reading_rows && size.queries.rows > kSetupReadings * reading_rows;
  if (!is_large && !is_needed) return std::nullopt;
  const Workload queries =
      Workload::queries(size.queries, std::max(size.width, IvfRouter::kFirstRanks));
  const std::size_t bytes = kListBytes * std::max(size.rows, size.queries.rows);
  return std::optional<BatchedScan>(std::in_place, backend, queries, workers,
                                    nearest_bytes(size) + bytes);
} catch (const MemoryError&) {
  if (is_needed) throw;
  return std::nullopt;
}

}  // namespace

ListSearchPlan::ListSearchPlan(Backend& backend, Size given, bool needs_lists, Workers& workers)
    : size(given),
      lists(plan_lists(backend, size, needs_lists, workers)),
      blocks(backend, Workload::queries(size.queries, size.width), workers, nearest_bytes(size)) {}

std::size_t ListSearchPlan::sample_queries() const {
  return list_traits(blocks.is_host()).sample_queries;
}

ListCosts::ListCosts(const ListSearchPlan& plan, const Source& rows, const SampleStatistics& stats,
                     const Source& queries)
    : size_(plan.size),
      has_tree_(has_few_columns(rows.shape().cols, stats.metric)),
      block_rows_(plan.lists->block_rows(rows, stats)) {
  const ListTraits traits = list_traits(plan.blocks.is_host());
  const std::size_t cols = rows.shape().cols;
  // With the root of the rows and with the columns, the centres stay small beside the rows.
  const auto root = static_cast<std::size_t>(std::sqrt(size_.rows));
  list_rows_ = std::max({traits.reading_rows, has_tree_ ? block_rows_ / 2 : 0, 2 * root, cols,
                         kMembersPerNeighbour * size_.width});

  reading_ = static_cast<double>(traits.reading_rows) +
             traits.visit_columns / static_cast<double>(std::max(cols, kLeastScannedCols));
  const auto gathering = [&](const Source& source) {
    const bool is_slow = source.layout() == Layout::by_column && !has_tree_;
    return reading_ * (is_slow ? traits.scattered_reading : 1);
  };
  exact_setup_ = has_tree_ ? 1 : traits.exact_setup;
  gathering_row_ = gathering(rows);
  gathering_query_ = gathering(queries);
  const std::size_t blocks = ceil_div(size_.rows, plan.blocks.block_rows(rows, stats));
  every_row_ = static_cast<double>(blocks) * reading_ + scanning(size_.rows);
}

double ListCosts::list(std::size_t members) const {
  return static_cast<double>(ceil_div(members, block_rows_)) * gathering_query_ + scanning(members);
}

std::size_t ListCosts::repaying_lists(bool is_exact) const {
  const std::size_t wanted = size_.rows / list_rows_;
  const double setup =
      static_cast<double>(size_.rows) * (kSetupReadings * reading_ + gathering_row_);
  const bool repays =
      static_cast<double>(size_.queries.rows) * every_row_ >= (is_exact ? exact_setup_ : 1) * setup;
  return wanted >= kLeastLists && repays ? wanted : 0;
}

std::size_t ListCosts::whole_lists(std::size_t most_rows) const {
  const std::size_t wanted = size_.rows / std::min(list_rows_, most_rows);
  return std::min(std::max(wanted, kLeastWholeLists), size_.rows);
}

}  // namespace warpknn
