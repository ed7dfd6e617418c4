#include "cpu/exact_index/inverted_index.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <map>
#include <utility>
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
        common_lengths_(N == Norm::l2 ? data.rows() : 0),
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
      if (N == Norm::l2) common_lengths_[row] = common_length(mapped);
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

  std::size_t postings_of(Nonzero one) const { return starts_[one.place + 1] - starts_[one.place]; }
  bool is_common(Nonzero one) const { return is_common_column(postings_of(one), sizes_.size()); }

  double common_length(const std::vector<Nonzero>& row) const {
    double size = DBL_MIN;
    for (const Nonzero one : row) size += is_common(one) ? one.value * one.value : 0;
    return std::sqrt(size);
  }

  const Dataset& data_;
  std::vector<std::size_t> starts_;
  /// The postings: rows, which ascend within each column, and their mapped values.
  Buffer<Row> rows_;
  Buffer<double> values_;
  std::vector<double> sizes_;
  /// In l2, the length of each row in the common columns.
  std::vector<double> common_lengths_;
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
    terms_ = query_;
    added_ = postings_ = 0;
    if (N != Norm::l2 || !offer_without_common_columns(self)) offer_by_all_columns();
    const Neighbour* const answer =
        shortlist_.finish(index_.data_.scaling(), [&](Rows rows) { return measure(rows); });
    if (is_worth_sweeping()) {
      std::fill(overlaps_.begin(), overlaps_.end(), 0.0);
    } else {
      for_each_posting(0, [&](Row row, double /*own*/, double /*theirs*/) { overlaps_[row] = 0; });
    }
    cost += search_cost(static_cast<double>(postings_), overlaps_.size(), 0, 0);
    return answer;
  }

  /// Adds the overlaps of the terms before `end` that have not been added yet.
  void add_terms(std::size_t end) {
    const std::size_t first = std::exchange(added_, end);
    for (std::size_t i = first; i < end; ++i) postings_ += index_.postings_of(terms_[i]);
    for_each_posting(first, [overlaps = overlaps_.data()](Row row, double own, double theirs) {
      overlaps[row] += overlap<N>(own, theirs);
    });
  }

  bool is_worth_sweeping() const {
    return kPostingsPerSweep * static_cast<double>(postings_) >
           static_cast<double>(overlaps_.size());
  }

  void offer_by_all_columns() {
    add_terms(terms_.size());
    if (is_worth_sweeping()) return sweep();
    meet_rows(-HUGE_VAL, [&](Row row) { offer(row, overlaps_[row]); });
    offer_disjoint_rows();
  }

  /// Returns false, with an empty shortlist, if skipping would save too little. Some terms may
  /// have been added by then.
  bool offer_without_common_columns(Row self) {
    std::size_t total = 0;
    for (const Nonzero one : terms_) total += index_.postings_of(one);
    if (total < kLeastSkippingPostings) return false;
    std::stable_sort(terms_.begin(), terms_.end(), [&](Nonzero a, Nonzero b) {
      return index_.postings_of(a) < index_.postings_of(b);
    });
    while (kPostingsPerSeed * postings_ < total && 8 * index_.postings_of(terms_[added_]) < total)
      add_terms(added_ + 1);
    const double ceiling = find_ceiling();

    // The skipped terms are the last, and have this size and these postings.
    std::size_t kept = terms_.size();
    double size = DBL_MIN;
    std::size_t skipped = 0;
    for (; kept > added_ && index_.is_common(terms_[kept - 1]); --kept) {
      const double wider = size + terms_[kept - 1].value * terms_[kept - 1].value;
      if (least_sum(std::sqrt(wider) / kMostSkippedOverlap) <= ceiling * ErrorModel::kSlack) break;
      size = wider;
      skipped += index_.postings_of(terms_[kept - 1]);
    }
    if (!is_worth_skipping(skipped, total)) return false;

    add_terms(kept);
    shortlist_.reset(self, ceiling);
    const double length = std::sqrt(size) * (1 + rounding_);
    meet_rows(least_sum(length) - shortlist_.limit(), [&](Row row) {
      offer(row, overlaps_[row], 2 * length * index_.common_lengths_[row]);
    });
    if (merge_cost(shortlist_.size()) <= kPostingColumns * static_cast<double>(skipped))
      return true;
    shortlist_.reset(self);
    return false;
  }

  /// A sum that k rows do not exceed: the largest among those of the greatest overlaps so far. It
  /// is infinite if too few have been met.
  double find_ceiling() {
    const std::size_t k = shortlist_.k();
    std::multimap<double, Row> greatest;
    double least = -HUGE_VAL;
    meet_rows(least, [&](Row row) {
      if (overlaps_[row] == least || !shortlist_.allows(row)) return;
      greatest.emplace(overlaps_[row], row);
      if (greatest.size() > k) greatest.erase(greatest.begin());
      if (greatest.size() == k) least = greatest.begin()->first;
    });
    if (greatest.size() < k) return HUGE_VAL;
    std::vector<Row> nearest;
    for (const auto& one : greatest) nearest.push_back(one.second);
    const double* const sums = merge(Rows(nearest));
    return *std::max_element(sums, sums + k);
  }

  /// The least sum that any row can have by its overlaps with terms of this total `length`.
  double least_sum(double length) const {
    // Of all the sizes that rows have, this one gives it.
    const double other = std::clamp(length * length, index_.sizes_[index_.by_size_.front()],
                                    index_.sizes_[index_.by_size_.back()]);
    return (size_ + other) * (1 - 2 * rounding_) - 2 * length * std::sqrt(other + DBL_MIN) -
           DBL_MIN;
  }

  double merge_cost(std::size_t rows) const {
    return search_cost(0, 0, static_cast<double>(query_.size()), rows);
  }

  /// The squared distances of `rows` from the query, from the values of both.
  double* merge(Rows rows) {
    cost += merge_cost(rows.size());
    table_.sparse->merged_distances(table_, query_, rows, squared_.reserve(rows.size()));
    return squared_.data();
  }

  /// The same, where rows that are at right angles to the query tie exactly. While columns are
  /// skipped, no row without an overlap is measured.
  const double* measure(Rows rows) {
    double* const squared = merge(rows);
    if (!is_angular(index_.data_.scaling().metric)) return squared;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (overlaps_[rows[i]] == 0) squared[i] = size_ + index_.sizes_[rows[i]];
    }
    return squared;
  }

  /// Calls `visit(row, the query's value, the row's value)` for each posting of the added terms,
  /// from the term `first` on.
  template <class Visit>
  void for_each_posting(std::size_t first, Visit visit) const {
    const Row* const rows = index_.rows_.data();
    const double* const values = index_.values_.data();
    for (std::size_t term = first; term < added_; ++term) {
      const Nonzero one = terms_[term];
      const std::size_t end = index_.starts_[one.place + 1];
      for (std::size_t i = index_.starts_[one.place]; i < end; ++i)
        visit(rows[i], one.value, values[i]);
    }
  }

  /// Calls `visit(row)` once for each row that has an added term and overlaps of at least `least`,
  /// which `visit` may raise. Until the next call, just those rows are marked as met.
  template <class Visit>
  void meet_rows(const double& least, Visit visit) {
    for (const Row row : met_) is_met_[row] = 0;
    met_.clear();
    for_each_posting(0, [&](Row row, double /*own*/, double /*theirs*/) {
      if (overlaps_[row] < least || std::exchange(is_met_[row], 1) != 0) return;
      met_.push_back(row);
      visit(row);
    });
  }

  /// The most by which a row's sum can be wrong. Terms that underflow have an absolute error.
  double error(Row row) const { return rounding_ * (size_ + index_.sizes_[row]) + DBL_MIN; }

  bool is_near(Row row, double overlaps) const {
    return size_ + index_.sizes_[row] - overlaps - error(row) <= shortlist_.limit();
  }

  /// Returns whether the shortlist has taken the row. Skipped columns may change its `overlaps` by
  /// `unknown`, either way.
  bool offer(Row row, double overlaps, double unknown = 0) {
    return is_near(row, overlaps + unknown) &&
           shortlist_.offer(row, size_ + index_.sizes_[row] - overlaps, error(row) + unknown);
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
  /// The query's values in the order in which their postings are read, how many of them have been
  /// added to the overlaps, and the postings of those.
  std::vector<Nonzero> terms_;
  std::size_t added_ = 0;
  std::size_t postings_ = 0;
  double size_ = 0;
  /// A sum is wrong by at most this share of the two rows' sizes.
  double rounding_ = 0;
  /// For each row. The overlaps are all zero between searches.
  std::vector<double> overlaps_;
  std::vector<std::uint8_t> is_met_;
  std::vector<Row> met_;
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
