// Rows that are far closer to their neighbours than to the data's centre, divided into parts
// (core/knn/ball_cover.h) to be searched for queries. Each part has a Searcher of its own, and so
// its own centre and scale, and may be divided again.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "core/backend/backend.h"
#include "core/base/lazy.h"
#include "core/data/row_blocks.h"
#include "core/knn/ball_cover.h"

namespace warpknn {

class Searcher;

/// Any threads may use it at once.
class SeparatedRows {
 public:
  /// Null unless balls divide the job's source, which must outlive the result. Each part is loaded
  /// for one visit, so they must also be no more than the `queries` that are to repay the division.
  static std::shared_ptr<const SeparatedRows> for_one_search(const CoverJob& job,
                                                             std::size_t queries);

  /// The same for any number of searches, where the job's source is `rows`. A part stays loaded
  /// from its first visit on.
  static std::shared_ptr<const SeparatedRows> for_index(const CoverJob& job, const IndexRows& rows);

  SeparatedRows(const CoverJob& job, BallCover cover, const IndexRows* kept_rows);

  const BallCover& cover() const { return cover_; }

  /// The ascending rows that a part owns or borrows.
  const std::vector<Row>& members(Row part) const { return division_.members[part]; }

  /// For each part, the ascending queries that have it as their entry of `owners`.
  using OwnedQueries = std::vector<std::vector<Row>>;
  OwnedQueries owned_queries(const std::vector<Row>& owners, Progress& progress) const;

  /// Calls `visit` in turn for each part that has a query. The Searcher numbers the part's
  /// `members` from 0, and may have none.
  void for_each_part(Backend& backend, const OwnedQueries& queries, Workers& workers,
                     const std::function<void(Row part, const Searcher&)>& visit) const;

 private:
  static std::shared_ptr<const SeparatedRows> divide(const CoverJob& job, std::size_t most_parts,
                                                     const IndexRows* kept_rows);

  const Source& source_;
  Metric metric_;
  BallCover cover_;
  BallCover::Division division_;
  /// Null if no part stays loaded.
  const IndexRows* kept_rows_;
  mutable std::vector<Lazy<std::shared_ptr<const Searcher>>> kept_;
};

}  // namespace warpknn
