#include "cpu/exact_index/inverted_index.h"

#include <algorithm>
#include <cfloat>
#include <vector>

#include "core/base/loops.h"
#include "core/metric/sparse_sums.h"
#include "cpu/tuning.h"

namespace warpknn::cpu {
namespace {

template <Norm N>
double overlap(double x, double y) {
  return N == Norm::l2 ? 2 * x * y : column_term(N, x) + column_term(N, y) - column_term(N, x - y);
}

/// An angular metric's rows all have size 1, so that those which share no column tie exactly.
template <Norm N>
double size_of(const std::vector<Nonzero>& row, Metric metric) {
  if (is_angular(metric)) return 1;
  double size = 0;
  for (const Nonzero& one : row) size += column_term(N, one.value);
  return size;
}

std::vector<Row> count_postings(const Dataset& data, Progress& progress) {
  std::vector<Row> counts(data.cols());
  for_each_in_turn(data.rows(), progress, [&](Row row) {
    const RowView view = data.table().sparse->row(row);
    for (std::size_t entry = 0; entry < view.count; ++entry) ++counts[view.places[entry]];
  });
  return counts;
}

/// Where each column's postings start among those of all columns, and then their total.
std::vector<std::size_t> find_starts(const Dataset& data, Progress& progress) {
  std::vector<std::size_t> starts{0};
  for (const Row count : count_postings(data, progress)) starts.push_back(starts.back() + count);
  return starts;
}

/// The cost of a search that reads `postings`, for `k` neighbours that each store `nonzeros`.
double search_cost(double postings, std::size_t rows, double nonzeros, std::size_t k) {
  const double swept = std::min(static_cast<double>(rows), kPostingsPerSweep * postings);
  return kPostingColumns * (postings + swept) + kMergeColumns * nonzeros * static_cast<double>(k);
}

template <Norm N>
class InvertedIndex final : public ExactIndex {
 public:
  InvertedIndex(const Dataset& data, Progress& progress)
      : data_(data),
        starts_(find_starts(data, progress)),
        rows_(starts_.back()),
        values_(starts_.back()),
        sizes_(data.rows()),
        by_size_(count_up(data.rows())) {
    std::vector<std::size_t> ends = starts_;
    std::vector<Nonzero> mapped;
    for_each_in_turn(data.rows(), progress, [&](Row row) {
      data.table().sparse->map_nonzeros(data.table(), row, mapped);
      sizes_[row] = size_of<N>(mapped, data.scaling().metric);
      longest_ = std::max(longest_, mapped.size());
      for (const Nonzero& one : mapped) {
        rows_[ends[one.place]] = row;
        values_[ends[one.place]++] = one.value;
      }
    });
    std::stable_sort(by_size_.begin(), by_size_.end(),
                     [&](Row a, Row b) { return sizes_[a] < sizes_[b]; });
  }

  std::unique_ptr<ExactSearcher> searcher(Wanted wanted) const override {
    return std::make_unique<Searcher>(*this, wanted);
  }

  Rows order() const override { return by_size_; }

 private:
  class Searcher;

  const Dataset& data_;
  std::vector<std::size_t> starts_;
  /// The postings: rows, which ascend within each column, and their mapped values.
  Buffer<Row> rows_;
  Buffer<double> values_;
  std::vector<double> sizes_;
  /// In order of (size, row).
  std::vector<Row> by_size_;
  /// The most values that any row stores.
  std::size_t longest_ = 0;
};

template <Norm N>
class InvertedIndex<N>::Searcher final : public ExactSearcher {
 public:
  Searcher(const InvertedIndex& index, Wanted wanted)
      : index_(index),
        table_(index.data_.table()),
        shortlist_(wanted),
        overlaps_(index.sizes_.size()),
        is_met_(overlaps_.size()) {}

  const Neighbour* search_row(Row row) override {
    table_.sparse->map_nonzeros(table_, row, query_);
    return search(row);
  }

  void search_queries(const Queries& queries, Range some, const Take& take) override {
    for (Row query = some.begin; query < some.end; ++query) {
      query_ = queries.nonzeros(query);
      take(query, search(Shortlist::kNoRow));
    }
  }

 private:
  const Neighbour* search(Row self) {
    shortlist_.reset(self);
    size_ = size_of<N>(query_, index_.data_.scaling().metric);
    rounding_ = sum_rounding(query_.size() + index_.longest_);
    std::size_t postings = 0;
    for_each_posting([&, overlaps = overlaps_.data()](Row row, double own, double theirs) {
      overlaps[row] += overlap<N>(own, theirs);
      ++postings;
    });
    const bool sweeps =
        kPostingsPerSweep * static_cast<double>(postings) > static_cast<double>(overlaps_.size());
    if (sweeps) {
      sweep();
    } else {
      revisit_postings();
    }
    const Neighbour* const answer = shortlist_.finish(index_.data_.scaling(), [&](Rows rows) {
      cost += search_cost(static_cast<double>(postings), overlaps_.size(),
                          static_cast<double>(query_.size()), rows.size());
      return measure(rows);
    });
    if (sweeps) {
      std::fill(overlaps_.begin(), overlaps_.end(), 0.0);
    } else {
      for_each_posting([&](Row row, double /*own*/, double /*theirs*/) {
        overlaps_[row] = 0;
        is_met_[row] = 0;
      });
    }
    return answer;
  }

  /// The squared distances of `rows` from the query.
  const double* measure(Rows rows) {
    double* const squared = squared_.reserve(rows.size());
    table_.sparse->merged_distances(table_, query_, rows, squared);
    if (!is_angular(index_.data_.scaling().metric)) return squared;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (overlaps_[rows[i]] == 0) squared[i] = size_ + index_.sizes_[rows[i]];
    }
    return squared;
  }

  /// Calls `visit(row, the query's value, the row's value)` for each column that a row shares.
  template <class Visit>
  void for_each_posting(Visit visit) const {
    const Row* const rows = index_.rows_.data();
    const double* const values = index_.values_.data();
    for (const Nonzero one : query_) {
      const std::size_t end = index_.starts_[one.place + 1];
      for (std::size_t i = index_.starts_[one.place]; i < end; ++i)
        visit(rows[i], one.value, values[i]);
    }
  }

  /// The most by which a row's sum can be wrong. Terms that underflow have an absolute error.
  double error(Row row) const { return rounding_ * (size_ + index_.sizes_[row]) + DBL_MIN; }

  bool is_near(Row row, double overlaps) const {
    return size_ + index_.sizes_[row] - overlaps - error(row) <= shortlist_.limit();
  }

  /// Returns whether the shortlist has taken the row.
  bool offer(Row row, double overlaps) {
    return is_near(row, overlaps) &&
           shortlist_.offer(row, size_ + index_.sizes_[row] - overlaps, error(row));
  }

  /// Offers every row. The test in the loop is a cheaper and looser form of that in `offer`.
  void sweep() {
    const double* const sizes = index_.sizes_.data();
    double* const overlaps = overlaps_.data();
    const double share = 1 - 2 * rounding_;
    double most = HUGE_VAL;
    for (Row row = 0, rows = overlaps_.size(); row < rows; ++row) {
      if (share * sizes[row] - overlaps[row] > most) continue;
      offer(row, overlaps[row]);
      most = shortlist_.limit() * ErrorModel::kSlack - share * size_ + 2 * DBL_MIN;
    }
  }

  /// The same for a query that shares a column with few rows.
  void revisit_postings() {
    for_each_posting([&](Row row, double /*own*/, double /*theirs*/) {
      if (is_met_[row] == 0) offer(row, overlaps_[row]);
      is_met_[row] = 1;
    });
    offer_disjoint_rows();
  }

  /// Of the rows that share no column with the query, only the smallest can be near. Those of one
  /// size tie, so only the first k of them that may be returned can be in the answer.
  void offer_disjoint_rows() {
    const std::vector<Row>& order = index_.by_size_;
    const auto is_smaller = [&](Row a, Row b) { return index_.sizes_[a] < index_.sizes_[b]; };
    for (auto first = order.begin(); first != order.end() && is_near(*first, 0);) {
      const auto end = std::upper_bound(first, order.end(), *first, is_smaller);
      for (std::size_t offered = 0; first != end && offered < shortlist_.k(); ++first)
        offered += is_met_[*first] == 0 && offer(*first, 0) ? 1 : 0;
      first = end;
    }
  }

  const InvertedIndex& index_;
  const Table& table_;
  Shortlist shortlist_;
  std::vector<Nonzero> query_;
  double size_ = 0;
  /// A sum is wrong by at most this share of the two rows' sizes.
  double rounding_ = 0;
  /// For each row. Both are all zero between searches.
  std::vector<double> overlaps_;
  std::vector<std::uint8_t> is_met_;
  Buffer<double> squared_;
};

}  // namespace

std::unique_ptr<ExactIndex> make_inverted_index(const Dataset& data, Workers& workers) {
  Progress& progress = workers.progress();
  const Norm norm = data.table().norm;
  if (norm == Norm::l2) return std::make_unique<InvertedIndex<Norm::l2>>(data, progress);
  if (norm == Norm::l1) return std::make_unique<InvertedIndex<Norm::l1>>(data, progress);
  return std::make_unique<InvertedIndex<Norm::l0>>(data, progress);
}

double inverted_index_cost(const Dataset& data, Workers& workers) {
  const SparseWork work = mean_row_work(count_postings(data, workers.progress()), data.rows());
  return search_cost(work.postings, data.rows(), work.values, kPilotK);
}

}  // namespace warpknn::cpu
