#include "core/verbs/index_searcher.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/base/loops.h"
#include "core/base/owned_result.h"
#include "core/data/subset.h"
#include "core/index/updates.h"
#include "core/metric/underflow.h"
#include "core/search/planner.h"
#include "core/verbs/radius.h"

namespace warpknn {
namespace {

/// An index with fewer values and edges than this loads within milliseconds.
constexpr std::size_t kLeastShared = std::size_t{1} << 20;

std::vector<Row> stale_rows(const Searcher& earlier, const Index& index) {
  const std::vector<Row>& before = earlier.removed();
  const auto end =
      std::lower_bound(index.removed.begin(), index.removed.end(), index.linked_rows());
  std::vector<Row> stale;
  std::set_difference(index.removed.begin(), end, before.begin(), before.end(),
                      std::back_inserter(stale));
  return stale;
}

/// The ascending `rows` that have not been removed.
std::vector<Row> live_among(std::vector<Row> rows, const Index& index) {
  const auto is_removed = [&](Row row) { return index.is_removed(row); };
  rows.erase(std::remove_if(rows.begin(), rows.end(), is_removed), rows.end());
  return rows;
}

/// A request for `wider` neighbours, of which any `k` reach the recall that `request` asks for.
SearchRequest widened(SearchRequest request, std::size_t k, std::size_t wider) {
  request.recall = 1 - (1 - request.recall) * static_cast<double>(k) / static_cast<double>(wider);
  if (request.cagra.itopk)
    request.cagra.itopk = std::min(ceil_div(*request.cagra.itopk * wider, k), kMaxItopk);
  return request;
}

/// One query's neighbours within a radius, which a search has written in order.
struct Within {
  std::vector<int> idx;
  std::vector<double> dist;
};

/// Merges `more` into `output`, whose first `count` entries are in order and which has room for
/// both.
void merge_into(RadiusOutput output, std::size_t count, Within& more) {
  const GraphOutput own{output.idx, output.dist};
  const GraphOutput other{more.idx.data(), more.dist.data()};
  for (std::size_t left = more.idx.size(); left > 0;) {
    const std::size_t slot = count + left - 1;
    const bool is_own = count > 0 && other.get(left - 1) < own.get(count - 1);
    own.set(slot, is_own ? own.get(--count) : other.get(--left));
  }
}

}  // namespace

bool should_share(const Searcher& earlier, const Index& index) {
  const std::size_t stale = stale_rows(earlier, index).size();
  const std::size_t rows = index.linked_rows();
  const std::size_t size = rows * (index.rows.shape().cols + index.graph.edges.width);
  // A fresh load would have to calibrate again, which takes far longer than the load itself.
  const bool recalibrates = index.calibration.figures.empty() &&
                            may_choose_graph({rows, index.rows.shape().cols}, index.metric);
  return stale == 0 ||
         ((size >= kLeastShared || recalibrates) && stale <= most_pending_rows(earlier.rows()));
}

IndexSearcher::IndexSearcher(std::shared_ptr<const Searcher> linked, const Index& index,
                             Workers& workers)
    : linked_(std::move(linked)), index_(index), stale_(stale_rows(*linked_, index)) {
  std::vector<Row> rows = live_among(count_up(index.unlinked_rows, index.linked_rows()), index);
  if (!rows.empty())
    unlinked_ = std::make_unique<Searcher>(*linked_, index, std::move(rows), workers);
}

SearchReport IndexSearcher::search(const SearchCall& call) const {
  const Shape shape = index_.rows.shape();
  const std::vector<Row>* filter = call.request.filter;
  if (filter != nullptr && call.request.method != SearchMethod::cagra &&
      filter->size() * shape.cols <= shape.rows && linked_->is_loaded()) {
    return search_filtered(call);
  }
  SearchReport report = search_linked(call);
  if (!unlinked_) return report;

  const std::size_t queries = call.queries.shape().rows;
  OwnedResult found({queries, std::min(call.output.k, unlinked_->rows())});
  SearchRequest exact;
  exact.method = SearchMethod::exact;
  exact.filter = filter;
  const std::size_t more =
      unlinked_->search({call.queries, exact, found.output(), call.workers}).columns;
  const std::size_t own =
      std::exchange(report.columns, std::min(report.columns + more, call.output.k));
  for_each_index(queries, call.workers, [&](std::size_t query) {
    std::vector<Neighbour> answer;
    for (std::size_t col = 0; col < own; ++col)
      answer.push_back(call.output.get(col * queries + query));
    for (std::size_t col = 0; col < more; ++col) answer.push_back(found.at(query, col));
    std::inplace_merge(answer.begin(), answer.begin() + static_cast<std::ptrdiff_t>(own),
                       answer.end());
    for (std::size_t col = 0; col < report.columns; ++col)
      call.output.set(col * queries + query, answer[col]);
  });
  return report;
}

SearchReport IndexSearcher::search_filtered(const SearchCall& call) const {
  std::vector<Row> rows = *call.request.filter;
  std::sort(rows.begin(), rows.end());
  rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
  SearchRequest exact;
  exact.method = SearchMethod::exact;
  return Searcher(*linked_, index_, live_among(std::move(rows), index_), call.workers)
      .search({call.queries, exact, call.output, call.workers});
}

SearchReport IndexSearcher::search_linked(const SearchCall& call) const {
  if (stale_.empty()) return linked_->search(call);
  SearchCall own = call;
  if (call.request.filter != nullptr) {
    std::vector<Row> filter;
    std::copy_if(call.request.filter->begin(), call.request.filter->end(),
                 std::back_inserter(filter), [&](Row row) { return !is_stale(row); });
    own.request.filter = &filter;
    return linked_->search(own);
  }

  own.output.k = std::min(call.output.k, linked_->rows() - stale_.size());
  const SearchReport report = linked_->search(own);
  const std::size_t queries = call.queries.shape().rows;
  std::vector<Row> affected;
  for (Row query = 0; query < queries; ++query) {
    std::size_t col = 0;
    while (col < own.output.k && !is_stale(own.output.get(col * queries + query).row)) ++col;
    if (col < own.output.k) affected.push_back(query);
  }
  // The report must hold for the replaced answers too.
  if (report.recall == 1) own.request.method = SearchMethod::exact;
  replace_stale(std::move(affected), own);
  return report;
}

void IndexSearcher::replace_stale(std::vector<Row> queries, const SearchCall& call) const {
  const std::size_t k = call.output.k;
  for (std::size_t wider = k; !queries.empty();) {
    wider = std::min(2 * wider, k + stale_.size());
    const RowSubset some(call.queries, std::exchange(queries, {}));
    OwnedResult found({some.rows().size(), wider});
    try {
      linked_->search({some, widened(call.request, k, wider), found.output(), call.workers});
    } catch (const UnderflowError& error) {
      throw error.renumbered(some.rows().data());
    }
    for (std::size_t i = 0; i < some.rows().size(); ++i) {
      std::size_t kept = 0;
      for (std::size_t col = 0; col < wider && kept < k; ++col) {
        if (is_stale(found.at(i, col).row)) continue;
        call.output.set(kept++ * call.queries.shape().rows + some.rows()[i], found.at(i, col));
      }
      if (kept < k) queries.push_back(some.rows()[i]);
    }
  }
}

bool IndexSearcher::is_stale(Row row) const {
  return std::binary_search(stale_.begin(), stale_.end(), row);
}

void IndexSearcher::search_radius(const Source& source, const RadiusCall& call) const {
  RadiusCall own = call;
  own.omitted = stale_;
  if (!unlinked_) return linked_->search_radius(source, own);

  // The output is allocated once, so the matches among the unlinked rows are found first.
  std::vector<Within> more;
  RadiusCall among_unlinked = call;
  among_unlinked.allocate = [&](const Lengths& lengths) {
    more.resize(lengths.size());
    std::vector<RadiusOutput> outputs;
    for (std::size_t query = 0; query < lengths.size(); ++query) {
      more[query] = {std::vector<int>(lengths[query]), std::vector<double>(lengths[query])};
      outputs.push_back({more[query].idx.data(), more[query].dist.data()});
    }
    return outputs;
  };
  unlinked_->search_radius(source, among_unlinked);

  Lengths counts;
  std::vector<RadiusOutput> outputs;
  own.allocate = [&](Lengths lengths) {
    counts = lengths;
    for (std::size_t query = 0; query < lengths.size(); ++query)
      lengths[query] += more[query].idx.size();
    total_within(lengths, call.most_matches);
    return outputs = call.allocate(lengths);
  };
  linked_->search_radius(source, own);
  for_each_index(counts.size(), call.workers, [&](std::size_t query) {
    merge_into(outputs[query], counts[query], more[query]);
  });
}

}  // namespace warpknn
