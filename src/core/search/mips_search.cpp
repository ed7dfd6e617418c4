#include "core/search/mips_search.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "core/base/loops.h"
#include "core/base/owned_result.h"
#include "core/base/prefault.h"
#include "core/data/rows.h"
#include "core/knn/outliers.h"
#include "core/search/strategies.h"

namespace warpknn {
namespace {

/// Transformed distances resolve products to about 1e-16 |x| M, where |x| is the query's length and
/// M the longest row's, so one above this share of |x| M is ranked to twelve digits.
constexpr double kResolved = 1e-4;
/// The spare neighbours of the first search for a tie's other rows, and their growth after that.
constexpr std::size_t kFirstSpare = 32;
constexpr std::size_t kGrowth = 8;
/// Listing a neighbour costs about as much as this many products on the host, which searches that
/// many rows for each before the back end is asked. Most ties are small, so the first time it
/// searches fewer.
constexpr std::size_t kProductsPerNeighbour = 32;
constexpr std::size_t kFirstProductsPerNeighbour = 8;
/// If under one query in this many has a tie, the ties are so likely to be small that the back end
/// is asked first.
constexpr std::size_t kRareTies = 100;
/// The most neighbours that a search for ties holds at once.
constexpr std::size_t kHeldNeighbours = std::size_t{1} << 23;

/// Squares are taken in units of the largest difference, and so stay in range.
double euclidean(const double* x, const double* y, std::size_t cols) {
  double unit = 0;
  for (std::size_t col = 0; col < cols; ++col) unit = std::max(unit, std::abs(x[col] - y[col]));
  if (unit == 0) return 0;
  double squared = 0;
  for (std::size_t col = 0; col < cols; ++col) squared += std::pow((x[col] - y[col]) / unit, 2);
  return unit * std::sqrt(squared);
}

SearchRequest exactly(SearchRequest request) {
  request.method = SearchMethod::exact;
  return request;
}

class ProductAnswers {
 public:
  explicit ProductAnswers(const ProductSearch& search)
      : search_(search),
        job_(search.job),
        lengths_(search.held.lengths()),
        all_(count_up(lengths_.size())),
        tied_(lengths_.size()) {}

  /// Answers every query without a spare neighbour.
  SearchReport answer_without_spare(const SearchRequest& request) const {
    const SearchReport report = search_.propose(search_.queries, request, job_.output);
    job_.workers.progress().enter("re-ranking");
    search_.held.rank({all_, job_.output, job_.output});
    return report;
  }

  /// Answers every query with one.
  SearchReport answer_all(const SearchRequest& request) {
    OwnedResult proposed({all_.size(), width_with(1)});
    search_.held.expect(proposed.output());
    std::optional<Prefaulter> prefaulter;
    if (search_.leaves_host_idle) prefaulter.emplace(job_.output, all_.size(), job_.workers.size());
    const SearchReport report = search_.propose(search_.queries, request, proposed.output());
    prefaulter.reset();
    rank({all_, proposed.output(), job_.output}, report.method);
    return report;
  }

  /// Answers again the queries with these ascending `numbers`. It leaves their ties open.
  SearchReport answer(const std::vector<Row>& numbers, std::size_t spare,
                      const SearchRequest& request) {
    OwnedResult proposed({numbers.size(), width_with(spare)});
    const SearchReport report =
        search_.propose(search_.queries.subset(numbers), request, proposed.output());
    OwnedResult found({numbers.size(), job_.output.k});
    rank({numbers, proposed.output(), found.output()}, report.method);
    replace_answers(job_.output, all_.size(), numbers, found);
    return report;
  }

  /// The strategies see to the queries that are farthest from their neighbours by transformed
  /// distance. Users see products, so this answers again the 1% whose last ones are least. If they
  /// are many, they are a batch that may miss half of what is allowed, so that either half of them
  /// reaches the target. Returns the number that it solved exactly.
  std::size_t correct_outliers(SearchRequest request) {
    const std::size_t count = lengths_.size();
    const double* const last = job_.output.dist + (job_.output.k - 1) * count;
    const std::vector<Row> some =
        farthest_of(ceil_div(count, 100), count, [&](Row query) { return last[query]; });
    request.method = some.size() < kLeastBatch ? SearchMethod::exact : SearchMethod::automatic;
    request.recall = (1 + request.recall) / 2;
    const SearchReport report = answer(some, 1, request);
    return report.method == SearchMethod::exact ? some.size() : report.exact_rows;
  }

  /// Searches every row for the queries whose last product is too small for the transform to rank.
  void search_unresolved() {
    const double* const last = job_.output.dist + (job_.output.k - 1) * lengths_.size();
    std::vector<Row> unresolved;
    for (Row query = 0; query < lengths_.size(); ++query) {
      if (exceeds(std::abs(last[query]), kResolved, query)) continue;
      unresolved.push_back(query);
      tied_[query] = 0;
    }
    search_by_reference(job_, unresolved);
  }

  void break_ties(const SearchRequest& request) {
    std::vector<Row> open = still_tied(all_);
    for (std::size_t spare = kFirstSpare; !open.empty(); spare *= kGrowth) {
      const std::size_t width = job_.output.k + spare;
      const std::size_t products =
          spare == kFirstSpare ? kFirstProductsPerNeighbour : kProductsPerNeighbour;
      if (spare > kFirstSpare || open.size() * kRareTies >= all_.size())
        open = break_ties_by_reference(job_, open, products * width);
      const std::size_t step = ceil_div(kHeldNeighbours, width);
      for (std::size_t first = 0; first < open.size(); first += step) {
        const Row* const begin = &open[first];
        answer({begin, begin + std::min(step, open.size() - first)}, spare, exactly(request));
      }
      open = still_tied(std::move(open));
    }
  }

 private:
  std::size_t width_with(std::size_t spare) const {
    return std::min(first_proposals(job_) - 1 + spare, search_.passing);
  }

  /// Ranks what `method` has proposed, and notes for each query whether the last of the proposed
  /// rows still ties with the answer's last.
  void rank(const Proposals& proposals, SearchMethod method) {
    job_.workers.progress().enter("re-ranking");
    const std::vector<double> farthest = search_.held.rank(proposals);
    const bool may_cut_tie = method == SearchMethod::exact && proposals.rows.k < search_.passing;
    const double* const last = proposals.output.dist + (job_.output.k - 1) * farthest.size();
    const double share = rounding();
    for (std::size_t i = 0; i < farthest.size(); ++i) {
      const Row query = proposals.queries[i];
      tied_[query] = may_cut_tie && !exceeds(farthest[i] - last[i], share, query) ? 1 : 0;
    }
  }

  /// Whether `product` is over `share` of |x| M, the largest that the query could have.
  bool exceeds(double product, double share, Row query) const {
    return product / search_.radius > share * lengths_[query];
  }

  /// Transformed distances may misorder two products that differ by this share. A squared distance
  /// is at most 9 M^2, and each of its columns adds one rounding.
  double rounding() const {
    return static_cast<double>(job_.pairs.rows.shape().cols + 16) * 0x1p-48;
  }

  std::vector<Row> still_tied(std::vector<Row> queries) const {
    const auto is_settled = [&](Row query) { return tied_[query] == 0; };
    queries.erase(std::remove_if(queries.begin(), queries.end(), is_settled), queries.end());
    return queries;
  }

  const ProductSearch& search_;
  const ReferenceSearch& job_;
  const std::vector<double>& lengths_;
  std::vector<Row> all_;
  std::vector<std::uint8_t> tied_;
};

}  // namespace

std::size_t first_proposals(const ReferenceSearch& job) {
  return job.output.k + (job.pairs.own != nullptr ? 2 : 1);
}

std::vector<Row> extreme_rows(const Source& rows, const std::vector<double>& centre,
                              Workers& workers) {
  constexpr std::size_t kCount = 64;
  const Shape shape = rows.shape();
  const auto distance = [&](const double* x, const double* y) {
    return euclidean(x, y, shape.cols);
  };
  std::vector<double> distances(shape.rows);
  for_each_row(rows, workers, [&](std::size_t row, const double* values) {
    distances[row] = distance(values, centre.data());
  });
  const std::size_t wanted = std::clamp<std::size_t>((1 << 18) / shape.cols, kCount, 32 * kCount);
  std::vector<Row> far = farthest_of(wanted, shape.rows, [&](Row row) { return distances[row]; });
  if (far.size() <= kCount) return far;

  // Each next row is the farthest from those chosen, so that they are not all of one tight cluster.
  std::vector<double> values(far.size() * shape.cols);
  gather_rows(rows, far, values.data(), workers);
  std::vector<double> gaps(far.size());
  std::transform(far.begin(), far.end(), gaps.begin(), [&](Row row) { return distances[row]; });
  std::vector<Row> chosen;
  while (chosen.size() < kCount) {
    const std::size_t next = std::max_element(gaps.begin(), gaps.end()) - gaps.begin();
    chosen.push_back(far[next]);
    for (std::size_t i = 0; i < far.size(); ++i)
      gaps[i] = std::min(gaps[i], distance(&values[i * shape.cols], &values[next * shape.cols]));
  }
  return chosen;
}

SearchReport search_products(const ProductSearch& search, const SearchRequest& request) {
  const Source& queries = search.job.pairs.queries;
  ProductAnswers answers(search);
  SearchReport report =
      search.uses_graph ? answers.answer_without_spare(request) : answers.answer_all(request);
  // A beam search that falls short of its target ends as an exact search.
  if (search.uses_graph && report.method == SearchMethod::exact)
    answers.answer_all(exactly(request));
  if (report.recall < 1 && !report.estimated && !request.cagra.is_fixed()) {
    report.exact_rows =
        std::min(report.exact_rows + answers.correct_outliers(request), queries.shape().rows);
  }
  answers.search_unresolved();
  answers.break_ties(request);
  return report;
}

}  // namespace warpknn
