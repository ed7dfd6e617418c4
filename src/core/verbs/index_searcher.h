// Searches one version of an index, with a loaded copy that several versions may share.
//
// Loading takes time in proportion to the index, which would dwarf a small update. So the copy of
// an earlier version goes on serving its successors: rows that have been removed since are dropped
// from its answers, and the unlinked rows are searched exactly and merged in.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/verbs/searcher.h"

namespace warpknn {

/// Whether `earlier`, which was loaded from a version of `index` with the same graph, should serve
/// `index` too. If not, loading afresh is cheap or overdue.
bool should_share(const Searcher& earlier, const Index& index);

/// Has the contract of Searcher.
class IndexSearcher {
 public:
  /// `linked` was loaded from the valid `index`, or from an earlier version with the same graph.
  /// The arrays of both versions must outlive this.
  IndexSearcher(std::shared_ptr<const Searcher> linked, const Index& index, Workers& workers);

  const std::string& device() const { return linked_->device(); }

  SearchReport search(const SearchCall& call) const;
  void search_radius(const Source& source, const RadiusCall& call) const;

 private:
  /// Loads the rows of a short filter by themselves, so that the index's size does not matter.
  SearchReport search_filtered(const SearchCall& call) const;
  SearchReport search_linked(const SearchCall& call) const;
  /// Answers again the `queries` whose answers hold a stale row, each time with more neighbours.
  void replace_stale(std::vector<Row> queries, const SearchCall& call) const;
  bool is_stale(Row row) const;

  std::shared_ptr<const Searcher> linked_;
  Index index_;
  /// The ascending rows that `linked_` holds, but that have been removed since.
  std::vector<Row> stale_;
  /// Null if every row that has not been removed is linked.
  std::unique_ptr<const Searcher> unlinked_;
};

}  // namespace warpknn
