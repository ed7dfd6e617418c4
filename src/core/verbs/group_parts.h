// What a grouped graph and a grouped search share (core/verbs/grouped.h): the choice of a route for
// each group, and the joining of results. A *part* is a batch of groups, or one group alone.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "core/backend/backend.h"
#include "core/base/errors.h"
#include "core/base/owned_result.h"
#include "core/data/grouping.h"

namespace warpknn {

/// The targets or the queries of a grouped search.
struct GroupedSide {
  const Grouping& grouping;
  /// What each row takes of the device's memory.
  std::size_t row_bytes;
};

/// Every group that has both a target and a query is in one part.
struct GroupParts {
  std::vector<std::vector<Row>> batches;
  std::vector<Row> alone;
  /// Whether the groups that are alone may be searched side by side.
  bool at_once = false;
};

/// `shape` is that of the targets.
GroupParts divide_groups(const Backend& backend, Shape shape, Metric metric, GroupedSide targets,
                         GroupedSide queries);

using SolveAlone = std::function<void(std::size_t number, Backend&, Workers&)>;

/// Calls `solve` for each entry of `parts.alone`, with a back end and workers for that call alone.
/// If the calls may run at once, each has threads in proportion to its rows in `queries`.
void for_each_alone(Backend& backend, const GroupParts& parts, const Grouping& queries,
                    Workers& workers, const SolveAlone& solve);

/// The most rows that any of `groups` has.
std::size_t largest_group(const Grouping& grouping, const std::vector<Row>& groups);

/// `error` is about a view of some `rows`. Returns the same about the whole source.
InputError in_whole_source(const InputError& error, const std::vector<Row>& rows);

/// A result of some `queries` among some `targets`, each given by their rows in the whole.
struct PartResult {
  const OwnedResult& found;
  const std::vector<Row>& queries;
  const std::vector<Row>& targets;
};

/// Copies it into the whole `output`, which has `rows` and no column for self.
void copy_part(const PartResult& part, GraphOutput output, std::size_t rows, Workers& workers);

/// The recall of the whole, given that of each group in `alone`. Each group counts by the number of
/// its neighbours, which is at most `others` for a query. A graph passes one Grouping twice.
double joint_recall(const Grouping& targets, const Grouping& queries, std::size_t others,
                    const std::vector<Row>& alone, const std::vector<double>& recalls);

/// The report of the whole has the settings of the last approximate one of the `parts.alone`.
template <typename Report>
Report join_reports(const std::vector<Report>& reports, const GroupParts& parts,
                    const Grouping& targets, const Grouping& queries, std::size_t others) {
  constexpr auto kExact = decltype(Report::method)::exact;
  Report whole;
  bool streamed = parts.batches.size() > 1;
  std::size_t approximated = 0;
  std::vector<double> recalls;
  for (std::size_t i = 0; i < reports.size(); ++i) {
    recalls.push_back(reports[i].recall);
    streamed |= reports[i].streamed;
    if (reports[i].method == kExact) continue;
    whole = reports[i];
    approximated += queries.sizes()[parts.alone[i]] - whole.exact_rows;
  }
  whole.streamed = streamed;
  if (whole.method != kExact) whole.exact_rows = queries.rows() - approximated;
  whole.recall = joint_recall(targets, queries, others, parts.alone, recalls);
  return whole;
}

}  // namespace warpknn
