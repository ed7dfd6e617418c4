#include "core/metric/reference_distance.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>
#include <optional>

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

struct Query {
  Query(const Source& queries, Row row) : number(row), values(queries.shape().cols) {
    const double* read = queries.row(row, values.data());
    if (read != values.data()) std::copy_n(read, values.size(), values.data());
  }

  /// Adds a neighbour to `found`, which is sorted, unless it is too far or is there already.
  void insert(Neighbour neighbour) {
    if (!(neighbour < found.back())) return;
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
        skips_zeros_(inputs.rows.is_sparse() && inputs.rows.layout() == Layout::by_row),
        scratch_(skips_zeros_ ? 0 : cols_) {}

  void read(Row row) {
    row_ = row;
    if (skips_zeros_) return inputs_.rows.nonzeros({row, 0, cols_}, stored_);
    values_ = gathered_ != nullptr ? (*gathered_)[row] : inputs_.rows.row(row, scratch_.data());
  }

  Neighbour measure_from(const Query& query) const {
    // Unlike a negation, the subtraction gives a zero no sign.
    const double distance = 0 - product(query);
    if (std::isfinite(distance)) return {distance, row_};
    throw InputError(
        bad_row(query.number, "too large: its inner products overflow. Rescale the data."));
  }

 private:
  double product(const Query& query) const {
    if (!skips_zeros_)
      return std::inner_product(values_, values_ + cols_, query.values.data(), 0.0);
    double sum = 0;
    for (const Nonzero& one : stored_) sum += query.values[one.place] * one.value;
    return sum;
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

/// The first `most` rows that may be returned.
std::vector<Row> allowed_rows(const ReferenceSearch& job, std::size_t most) {
  std::vector<Row> rows;
  for (Row row = 0; row < job.pairs.rows.shape().rows && rows.size() < most; ++row) {
    if (job.allowed == nullptr || job.allowed[row] != 0) rows.push_back(row);
  }
  return rows;
}

/// Offers ascending `rows` to the answers of `queries`, each for as long as `is_open(query, row)`.
template <typename IsOpen>
void offer_rows(const ReferenceSearch& job, const std::vector<Row>& queries, IsOpen is_open,
                const std::vector<Row>& rows) {
  const auto search = [&](std::size_t first, std::size_t last, unsigned worker) {
    std::vector<Query> group;
    for (std::size_t i = first; i < last; ++i)
      group.emplace_back(job.pairs.queries, queries[i]).read(job);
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
    for (Query& query : group) query.write(job);
  };
  for_each_chunk({queries.size(), kGroupQueries}, job.workers, search);
}

}  // namespace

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
  if (queries.empty()) return;
  offer_rows(
      job, queries, [](const Query& /*query*/, Row /*row*/) { return true; },
      allowed_rows(job, SIZE_MAX));
}

std::vector<Row> break_ties_by_reference(const ReferenceSearch& job,
                                         const std::vector<Row>& queries, std::size_t most) {
  const std::vector<Row> offered = allowed_rows(job, most);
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
