#include "core/metric/reference_distance.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>
#include <optional>

#include "core/base/buffer.h"
#include "core/base/loops.h"
#include "core/base/row_sets.h"
#include "core/data/rows.h"
#include "core/metric/products.h"

namespace warpknn {
namespace {

/// The queries that share each read of a row.
constexpr std::size_t kGroupQueries = 32;
/// The rows that are read between checks for cancellation.
constexpr std::size_t kCheckedRows = 64;
/// The queries whose answers are measured in one item of work.
constexpr std::size_t kMeasuredQueries = 8;
/// The most values that are gathered at once, unless one query's answer has more.
constexpr std::size_t kGatheredValues = std::size_t{1} << 23;

bool has_sparse_rows(const Source& source) {
  return source.is_sparse() && source.layout() == Layout::by_row;
}

/// Whether a query is held as its stored values, so that no time is spent on its other columns.
bool skips_query_zeros(const SearchInputs& pairs) {
  // With fewer columns, a dense query is quicker to multiply.
  constexpr std::size_t kLeastColumns = 1024;
  return has_sparse_rows(pairs.queries) && has_sparse_rows(pairs.rows) &&
         pairs.rows.shape().cols >= kLeastColumns;
}

struct Query {
  Query(const SearchInputs& pairs, Row row)
      : number(row), own(pairs.own != nullptr ? pairs.own[row] : Neighbour::none().row) {
    const std::size_t cols = pairs.queries.shape().cols;
    if (skips_query_zeros(pairs)) {
      pairs.queries.nonzeros({row, 0, cols}, stored);
      return;
    }
    values.resize(cols);
    const double* read = pairs.queries.row(row, values.data());
    if (read != values.data()) std::copy_n(read, cols, values.data());
  }

  /// Adds a neighbour to `found`, which is sorted, unless it is the query itself, is too far or is
  /// there already.
  void insert(Neighbour neighbour) {
    if (neighbour.row == own || !(neighbour < found.back())) return;
    const auto place = std::lower_bound(found.begin(), found.end(), neighbour);
    if (place->row == neighbour.row) return;
    std::move_backward(place, found.end() - 1, found.end());
    *place = neighbour;
  }

  void read(const ReferenceSearch& job) {
    const std::size_t queries = job.pairs.queries.shape().rows;
    for (std::size_t col = 0; col < job.output.k; ++col)
      found.push_back(job.output.get(col * queries + number));
  }

  /// Fills one `row` of an output that has `rows`.
  void write(GraphOutput output, std::size_t row, std::size_t rows) const {
    for (std::size_t col = 0; col < output.k; ++col) output.set(col * rows + row, found[col]);
  }

  Row number;
  Row own;
  /// Empty if `skips_query_zeros`, and then `stored` has the query.
  std::vector<double> values;
  std::vector<Nonzero> stored;
  std::vector<Neighbour> found;
};

/// A copy of the rows that were proposed for some queries. A source that is stored by column is
/// slow to give one row, and under the inner product many queries find the same long rows, so each
/// is gathered once.
class Gathered {
 public:
  Gathered(const Source& source, const Proposals& proposals, Range slots, Workers& workers)
      : cols_(source.shape().cols) {
    for (std::size_t col = 0; col < proposals.rows.k; ++col) {
      const int* column = proposals.rows.idx + col * proposals.queries.size();
      for (Row slot = slots.begin; slot < slots.end; ++slot) rows_.push_back(column[slot] - 1);
    }
    std::sort(rows_.begin(), rows_.end());
    rows_.erase(std::unique(rows_.begin(), rows_.end()), rows_.end());
    gather_rows(source, rows_, values_.reserve(rows_.size() * cols_), workers);
  }

  const double* operator[](Row row) const {
    return &values_[(std::lower_bound(rows_.begin(), rows_.end(), row) - rows_.begin()) * cols_];
  }

 private:
  std::size_t cols_;
  std::vector<Row> rows_;
  Buffer<double> values_;
};

/// Reads one of the searched rows at a time, and measures its distance from queries.
class Target {
 public:
  /// Reads `gathered` in place of the source, unless that is null.
  explicit Target(const SearchInputs& inputs, const Gathered* gathered = nullptr)
      : inputs_(inputs),
        gathered_(gathered),
        cols_(inputs.rows.shape().cols),
        skips_zeros_(has_sparse_rows(inputs.rows)),
        scratch_(skips_zeros_ ? 0 : cols_) {}

  void read(Row row) {
    row_ = row;
    if (skips_zeros_) return inputs_.rows.nonzeros({row, 0, cols_}, stored_);
    values_ = gathered_ != nullptr ? (*gathered_)[row] : inputs_.rows.row(row, scratch_.data());
  }

  Neighbour measure_from(const Query& query) const {
    const double product = product_with(query);
    if (!std::isfinite(product)) reject_overflow(query.number);
    // Unlike a negation, the subtraction gives a zero no sign.
    return {0 - product, row_};
  }

 private:
  double product_with(const Query& query) const {
    if (query.values.empty()) return product_of(query.stored, stored_);
    const double* const x = query.values.data();
    return skips_zeros_ ? product_of(x, stored_) : product_of(x, values_, cols_);
  }

  const SearchInputs& inputs_;
  const Gathered* gathered_;
  std::size_t cols_;
  bool skips_zeros_;
  std::vector<double> scratch_;
  Row row_ = 0;
  const double* values_ = nullptr;
  std::vector<Nonzero> stored_;
};

/// `rank_by_reference` for some of the queries. `farthest` is indexed as they are.
void rank_slots(const SearchInputs& pairs, const Proposals& proposals, Range slots,
                const Gathered* gathered, Workers& workers, std::vector<double>& farthest) {
  const std::size_t count = proposals.queries.size();
  const auto rank = [&](Row first, Row end, unsigned worker) {
    Target target(pairs, gathered);
    for (Row slot = slots.begin + first; slot < slots.begin + end; ++slot) {
      Query query(pairs, proposals.queries[slot]);
      for (std::size_t col = 0; col < proposals.rows.k; ++col) {
        if (col % kCheckedRows == 0) workers.checkpoint(worker);
        target.read(proposals.rows.idx[col * count + slot] - 1);
        const Neighbour neighbour = target.measure_from(query);
        farthest[slot] = std::max(farthest[slot], neighbour.distance);
        if (neighbour.row != query.own) query.found.push_back(neighbour);
      }
      std::sort(query.found.begin(), query.found.end());
      query.write(proposals.output, slot, count);
    }
  };
  for_each_chunk({slots.size(), kMeasuredQueries}, workers, rank);
}

/// Offers ascending `rows` to the answers of `queries`, each for as long as `is_open(query, row)`.
template <typename IsOpen>
void offer_rows(const ReferenceSearch& job, const std::vector<Row>& queries, IsOpen is_open,
                const std::vector<Row>& rows) {
  const auto search = [&](std::size_t first, std::size_t last, unsigned worker) {
    std::vector<Query> group;
    for (std::size_t i = first; i < last; ++i) group.emplace_back(job.pairs, queries[i]).read(job);
    Target target(job.pairs);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (i % kCheckedRows == 0) job.workers.checkpoint(worker);
      const auto wants = [&](const Query& query) { return is_open(query, rows[i]); };
      if (std::none_of(group.begin(), group.end(), wants)) break;
      target.read(rows[i]);
      for (Query& query : group) {
        if (wants(query)) query.insert(target.measure_from(query));
      }
    }
    for (const Query& query : group)
      query.write(job.output, query.number, job.pairs.queries.shape().rows);
  };
  for_each_chunk({queries.size(), kGroupQueries}, job.workers, search);
}

/// Calls `visit(row, column)` for each stored value of some `rows` of a sparse source, in turn.
template <typename Visit>
void for_each_stored(const Source& source, const std::vector<Row>& rows, Progress& progress,
                     Visit visit) {
  std::vector<Nonzero> stored;
  for_each_in_turn(rows.size(), progress, [&](std::size_t i) {
    source.nonzeros({rows[i], 0, source.shape().cols}, stored);
    for (const Nonzero one : stored) visit(rows[i], one.place);
  });
}

/// For each column in which one of the `queries` stores a value, the `allowed` rows that do too.
class Postings {
 public:
  Postings(const ReferenceSearch& job, const std::vector<Row>& queries,
           const std::vector<Row>& allowed)
      : starts_(job.pairs.rows.shape().cols + 2) {
    Progress& progress = job.workers.progress();
    std::vector<bool> is_wanted(starts_.size());
    for_each_stored(job.pairs.queries, queries, progress,
                    [&](Row /*query*/, std::size_t col) { is_wanted[col] = true; });
    // Each start is first stored one place late. Filling its column moves it on to the next start.
    for_each_stored(job.pairs.rows, allowed, progress, [&](Row /*row*/, std::size_t col) {
      if (is_wanted[col]) ++starts_[col + 2];
    });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    rows_.resize(starts_.back());
    for_each_stored(job.pairs.rows, allowed, progress, [&](Row row, std::size_t col) {
      if (is_wanted[col]) rows_[starts_[col + 1]++] = row;
    });
  }

  /// The column's rows, ascending.
  std::vector<Row> of(std::size_t col) const {
    return {rows_.data() + starts_[col], rows_.data() + starts_[col + 1]};
  }

 private:
  std::vector<std::size_t> starts_;
  std::vector<Row> rows_;
};

/// `search_by_reference` where `skips_query_zeros`. A row that shares no column with a query has a
/// product of 0, so only the first few of those can be in its answer.
void search_sparse_rows(const ReferenceSearch& job, const std::vector<Row>& queries) {
  const std::vector<Row> allowed = allowed_rows(job.allowed, job.pairs.rows.shape().rows);
  const Postings postings(job, queries, allowed);
  job.workers.for_each(queries.size(), [&](std::size_t i, unsigned worker) {
    Query query(job.pairs, queries[i]);
    query.read(job);
    std::vector<Row> offered;
    for (const Nonzero one : query.stored) offered = joined(offered, postings.of(one.place));
    const std::size_t first = std::min(offered.size() + job.output.k + 1, allowed.size());
    offered = joined(offered, {allowed.data(), allowed.data() + first});
    Target target(job.pairs);
    for (std::size_t j = 0; j < offered.size(); ++j) {
      if (j % kCheckedRows == 0) job.workers.checkpoint(worker);
      target.read(offered[j]);
      query.insert(target.measure_from(query));
    }
    query.write(job.output, query.number, job.pairs.queries.shape().rows);
  });
}

}  // namespace

void measure_by_reference(const SearchInputs& inputs, std::vector<Match>& matches) {
  Target target(inputs);
  std::optional<Query> query;
  for (Match& match : matches) {
    if (!query || query->number != match.query) query.emplace(inputs, match.query);
    target.read(match.row);
    match.distance = target.measure_from(*query).distance;
  }
}

std::vector<double> rank_by_reference(const SearchInputs& pairs, const Proposals& proposals,
                                      Workers& workers) {
  const auto count = static_cast<Row>(proposals.queries.size());
  std::vector<double> farthest(count, -HUGE_VAL);
  if (pairs.rows.layout() == Layout::by_row) {
    rank_slots(pairs, proposals, {0, count}, nullptr, workers, farthest);
    return farthest;
  }
  const Row step = ceil_div(kGatheredValues, proposals.rows.k * pairs.rows.shape().cols);
  for (Row first = 0; first < count; first += step) {
    const Range slots{first, std::min(first + step, count)};
    const Gathered gathered(pairs.rows, proposals, slots, workers);
    rank_slots(pairs, proposals, slots, &gathered, workers, farthest);
  }
  return farthest;
}

void search_by_reference(const ReferenceSearch& job, const std::vector<Row>& queries) {
  if (queries.empty()) return;
  if (skips_query_zeros(job.pairs)) return search_sparse_rows(job, queries);
  offer_rows(
      job, queries, [](const Query& /*query*/, Row /*row*/) { return true; },
      allowed_rows(job.allowed, job.pairs.rows.shape().rows));
}

std::vector<Row> break_ties_by_reference(const ReferenceSearch& job,
                                         const std::vector<Row>& queries, std::size_t most) {
  const std::vector<Row> offered = allowed_rows(job.allowed, job.pairs.rows.shape().rows, most);
  offer_rows(
      job, queries, [](const Query& query, Row row) { return row < query.found.back().row; },
      offered);
  const int* const last = job.output.idx + (job.output.k - 1) * job.pairs.queries.shape().rows;
  std::vector<Row> open;
  std::copy_if(queries.begin(), queries.end(), std::back_inserter(open),
               [&](Row query) { return static_cast<Row>(last[query] - 1) > offered.back() + 1; });
  return open;
}

}  // namespace warpknn
