#include "core/verbs/separated_rows.h"

#include <cstdint>
#include <utility>

#include "core/base/loops.h"
#include "core/data/subset_batches.h"
#include "core/verbs/searcher.h"

namespace warpknn {

std::shared_ptr<const SeparatedRows> SeparatedRows::for_one_search(const CoverJob& job,
                                                                   std::size_t queries) {
  return divide(job, queries, nullptr);
}

std::shared_ptr<const SeparatedRows> SeparatedRows::for_index(const CoverJob& job,
                                                              const IndexRows& rows) {
  return divide(job, SIZE_MAX, &rows);
}

std::shared_ptr<const SeparatedRows> SeparatedRows::divide(const CoverJob& job,
                                                           std::size_t most_parts,
                                                           const IndexRows* kept_rows) {
  job.workers.progress().enter("clustering");
  BallCover cover(job);
  if (cover.parts() == 1 || cover.parts() > most_parts) return nullptr;
  const auto rows = std::make_shared<const SeparatedRows>(job, std::move(cover), kept_rows);
  return rows->division_.divides() ? rows : nullptr;
}

SeparatedRows::SeparatedRows(const CoverJob& job, BallCover cover, const IndexRows* kept_rows)
    : source_(job.source),
      metric_(job.stats.metric),
      cover_(std::move(cover)),
      division_(cover_.divide(job.workers)),
      kept_rows_(kept_rows),
      kept_(cover_.parts()) {}

SeparatedRows::OwnedQueries SeparatedRows::owned_queries(const std::vector<Row>& owners,
                                                         Progress& progress) const {
  OwnedQueries owned(cover_.parts());
  for_each_in_turn(owners.size(), progress,
                   [&](Row query) { owned[owners[query]].push_back(query); });
  return owned;
}

void SeparatedRows::for_each_part(Backend& backend, const OwnedQueries& queries, Workers& workers,
                                  const std::function<void(Row, const Searcher&)>& visit) const {
  if (kept_rows_ == nullptr) {
    return for_each_subset(source_, division_.members, workers, [&](Row part, const Source& rows) {
      if (!queries[part].empty())
        visit(part, Searcher(backend, {rows, metric_, queries[part].size()}, workers));
    });
  }
  for (Row part = 0; part < cover_.parts(); ++part) {
    if (queries[part].empty()) continue;
    visit(part, *kept_[part].get(workers.progress(), [&](auto& slot) {
      Index index;
      index.metric = metric_;
      index.rows = kept_rows_->subset(members(part));
      slot = std::make_shared<const Searcher>(backend, index, workers);
    }));
  }
}

}  // namespace warpknn
