#include "core/metric/reference_distance.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>
#include <optional>
#include <string>

#include "core/base/buffer.h"
#include "core/base/errors.h"
#include "core/base/loops.h"
#include "core/data/rows.h"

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

/// Squares are taken in units of the largest difference, and so stay in range.
double euclidean(const double* x, const double* y, std::size_t cols) {
  double unit = 0;
  for (std::size_t col = 0; col < cols; ++col) unit = std::max(unit, std::abs(x[col] - y[col]));
  if (unit == 0) return 0;
  double squared = 0;
  for (std::size_t col = 0; col < cols; ++col) squared += std::pow((x[col] - y[col]) / unit, 2);
  return unit * std::sqrt(squared);
}

struct Query {
  Query(const Source& queries, Row row) : number(row), values(queries.shape().cols) {
    const double* read = queries.row(row, values.data());
    if (read != values.data()) std::copy_n(read, values.size(), values.data());
  }

  /// Replaces the worst of `found`, which is a heap, if `neighbour` is better.
  void offer(Neighbour neighbour) {
    if (!(neighbour < found.front())) return;
    std::pop_heap(found.begin(), found.end());
    found.back() = neighbour;
    std::push_heap(found.begin(), found.end());
  }

  /// The same where `found` is sorted, and may hold the neighbour already.
  void insert(Neighbour neighbour) {
    if (!(neighbour < found.back())) return;
    const auto place = std::lower_bound(found.begin(), found.end(), neighbour);
    if (place->row == neighbour.row) return;
    std::move_backward(place, found.end() - 1, found.end());
    *place = neighbour;
  }

  void read(const ReferenceSearch& job) {
    const std::size_t queries = job.pairs.queries.shape().rows;
    for (std::size_t col = 0; col < job.output.k; ++col) {
      const std::size_t entry = col * queries + number;
      found.push_back({job.output.dist[entry], static_cast<Row>(job.output.idx[entry] - 1)});
    }
  }

  void write(const ReferenceSearch& job) {
    const std::size_t queries = job.pairs.queries.shape().rows;
    std::sort(found.begin(), found.end());
    for (std::size_t col = 0; col < found.size(); ++col)
      job.output.set(col * queries + number, found[col]);
  }

  Row number;
  std::vector<double> values;
  std::vector<Neighbour> found;
};

/// A copy of the rows in the answers of some queries. A source that is stored by column is slow to
/// give one row, and under the inner product many queries find the same long rows, so each is
/// gathered once.
class Gathered {
 public:
  Gathered(const ReferenceSearch& job, Range queries) : cols_(job.pairs.rows.shape().cols) {
    for (std::size_t col = 0; col < job.output.k; ++col) {
      const int* column = job.output.idx + col * job.pairs.queries.shape().rows;
      for (Row query = queries.begin; query < queries.end; ++query)
        rows_.push_back(column[query] - 1);
    }
    std::sort(rows_.begin(), rows_.end());
    rows_.erase(std::unique(rows_.begin(), rows_.end()), rows_.end());
    gather_rows(job.pairs.rows, rows_, values_.reserve(rows_.size() * cols_), job.workers);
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
        skips_zeros_(inputs.metric == Metric::inner_product && inputs.rows.is_sparse() &&
                     inputs.rows.layout() == Layout::by_row),
        scratch_(skips_zeros_ ? 0 : cols_) {}

  void read(Row row) {
    row_ = row;
    if (skips_zeros_) return inputs_.rows.nonzeros({row, 0, cols_}, stored_);
    values_ = gathered_ != nullptr ? (*gathered_)[row] : inputs_.rows.row(row, scratch_.data());
  }

  Neighbour measure_from(const Query& query) const {
    const double distance =
        skips_zeros_ ? 0 - sparse_product(query)
                     : reference_distance(query.values.data(), values_, cols_, inputs_.metric);
    if (std::isfinite(distance)) return {distance, row_};
    throw InputError(
        bad_row(query.number, "too large: its inner products overflow. Rescale the data."));
  }

 private:
  double sparse_product(const Query& query) const {
    double product = 0;
    for (const Nonzero& one : stored_) product += query.values[one.place] * one.value;
    return product;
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

void measure_answers(const ReferenceSearch& job, Range queries, const Gathered* gathered) {
  const std::size_t stride = job.pairs.queries.shape().rows;
  const auto measure = [&](Row first, Row end, unsigned worker) {
    Target target(job.pairs, gathered);
    for (Row i = first; i < end; ++i) {
      Query query(job.pairs.queries, queries.begin + i);
      for (std::size_t col = 0; col < job.output.k; ++col) {
        if (col % kCheckedRows == 0) job.workers.checkpoint(worker);
        target.read(job.output.idx[col * stride + query.number] - 1);
        query.found.push_back(target.measure_from(query));
      }
      query.write(job);
    }
  };
  for_each_chunk({queries.size(), kMeasuredQueries}, job.workers, measure);
}

}  // namespace

double reference_distance(const double* x, const double* y, std::size_t cols, Metric metric) {
  // Unlike a negation, the subtraction gives a zero no sign.
  if (metric == Metric::inner_product) return 0 - std::inner_product(x, x + cols, y, 0.0);
  return euclidean(x, y, cols);
}

void measure_by_reference(const SearchInputs& inputs, std::vector<Match>& matches) {
  Target target(inputs);
  std::optional<Query> query;
  for (Match& match : matches) {
    if (!query || query->number != match.query) query.emplace(inputs.queries, match.query);
    target.read(match.row);
    match.distance = target.measure_from(*query).distance;
  }
}

void measure_by_reference(const ReferenceSearch& job) {
  const Shape shape = job.pairs.queries.shape();
  const auto count = static_cast<Row>(shape.rows);
  if (job.pairs.rows.layout() == Layout::by_row) return measure_answers(job, {0, count}, nullptr);
  const Row step = ceil_div(kGatheredValues, job.output.k * shape.cols);
  for (Row first = 0; first < count; first += step) {
    const Range queries{first, std::min(first + step, count)};
    const Gathered gathered(job, queries);
    measure_answers(job, queries, &gathered);
  }
}

void search_by_reference(const ReferenceSearch& job, const std::vector<Row>& queries) {
  const std::size_t rows = job.pairs.rows.shape().rows;
  const auto search = [&](std::size_t first, std::size_t end, unsigned worker) {
    std::vector<Query> group;
    for (std::size_t i = first; i < end; ++i)
      group.emplace_back(job.pairs.queries, queries[i])
          .found.assign(job.output.k, Neighbour::none());
    Target target(job.pairs);
    for (Row row = 0; row < rows; ++row) {
      if (row % kCheckedRows == 0) job.workers.checkpoint(worker);
      if (job.allowed != nullptr && job.allowed[row] == 0) continue;
      target.read(row);
      for (Query& query : group) query.offer(target.measure_from(query));
    }
    for (Query& query : group) query.write(job);
  };
  for_each_chunk({queries.size(), kGroupQueries}, job.workers, search);
}

std::vector<Row> break_ties_by_reference(const ReferenceSearch& job,
                                         const std::vector<Row>& queries, std::size_t most) {
  std::vector<Row> offered;
  Row end = 0;
  for (; end < job.pairs.rows.shape().rows && offered.size() < most; ++end) {
    if (job.allowed == nullptr || job.allowed[end] != 0) offered.push_back(end);
  }
  const auto search = [&](std::size_t first, std::size_t last, unsigned worker) {
    std::vector<Query> group;
    for (std::size_t i = first; i < last; ++i)
      group.emplace_back(job.pairs.queries, queries[i]).read(job);
    Target target(job.pairs);
    for (std::size_t i = 0; i < offered.size(); ++i) {
      if (i % kCheckedRows == 0) job.workers.checkpoint(worker);
      const auto is_open = [&](const Query& query) { return offered[i] < query.found.back().row; };
      if (std::none_of(group.begin(), group.end(), is_open)) break;
      target.read(offered[i]);
      for (Query& query : group) {
        if (is_open(query)) query.insert(target.measure_from(query));
      }
    }
    for (Query& query : group) query.write(job);
  };
  for_each_chunk({queries.size(), kGroupQueries}, job.workers, search);

  const int* const last = job.output.idx + (job.output.k - 1) * job.pairs.queries.shape().rows;
  std::vector<Row> open;
  std::copy_if(queries.begin(), queries.end(), std::back_inserter(open),
               [&](Row query) { return static_cast<Row>(last[query] - 1) > end; });
  return open;
}

}  // namespace warpknn
