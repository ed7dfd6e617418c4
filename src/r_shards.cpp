// The parts of the core that R's code for shards calls: merging neighbour lists, drawing samples,
// the validation sample's stopping rule, the outlier step, and the rules that choose a device and a
// method.
//
// Row numbers count from 1 on R's side. Only R can solve rows of shards, since that takes its
// workers, so validation and the outlier step call back into R. An error or an interrupt in a
// callback unwinds the C++ as an exception, and then goes on in R (see glue/errors.h).
#include <Rcpp/Lightest>

#include <algorithm>
#include <cstddef>
#include <vector>

#include "backends.h"
#include "core/base/loops.h"
#include "core/base/neighbours.h"
#include "core/base/random.h"
#include "core/knn/outliers.h"
#include "core/knn/recall.h"
#include "glue/errors.h"
#include "glue/monitor.h"
#include "glue/result.h"
#include "glue/settings.h"

namespace warpknn::r {
namespace {

/// A view of R's matrices of row numbers and distances, in which NA is an empty slot.
class Lists {
 public:
  Lists(SEXP idx, SEXP dist) {
    if (TYPEOF(idx) != INTSXP || TYPEOF(dist) != REALSXP || !Rf_isMatrix(idx) ||
        Rf_xlength(idx) != Rf_xlength(dist)) {
      throw std::invalid_argument("Lists must be an integer and a double matrix of one size.");
    }
    idx_ = INTEGER(idx);
    dist_ = REAL(dist);
    rows_ = Rf_nrows(idx);
    cols_ = Rf_ncols(idx);
  }

  std::size_t rows() const { return rows_; }

  void append_to(std::vector<Neighbour>& out, std::size_t row, std::size_t first_col) const {
    for (std::size_t entry = first_col * rows_ + row; entry < rows_ * cols_; entry += rows_) {
      if (idx_[entry] > 0) out.push_back({dist_[entry], static_cast<Row>(idx_[entry])});
    }
  }

  /// Overwrites a row from `first_col` on, with as many of the neighbours as fit.
  void assign(const std::vector<Neighbour>& sorted, std::size_t row, std::size_t first_col) const {
    for (std::size_t i = 0; i < std::min(sorted.size(), cols_ - first_col); ++i) {
      const std::size_t entry = (first_col + i) * rows_ + row;
      idx_[entry] = static_cast<int>(sorted[i].row);
      dist_[entry] = sorted[i].distance;
    }
  }

 private:
  int* idx_ = nullptr;
  double* dist_ = nullptr;
  std::size_t rows_ = 0;
  std::size_t cols_ = 0;
};

/// Merges row i of `found` into row `places[i]` of `lists`. The places are distinct, and count
/// from 1. If `self`, the first column of `lists` is left alone.
void merge(const Lists& lists, bool self, const std::vector<int>& places, const Lists& found,
           Workers& workers) {
  const auto is_row = [&](int place) {
    return place >= 1 && place <= static_cast<int>(lists.rows());
  };
  if (places.size() != found.rows() || !std::all_of(places.begin(), places.end(), is_row)) {
    throw std::invalid_argument("Answers do not match the lists that they are merged into.");
  }
  const std::size_t first_col = self ? 1 : 0;
  for_each_chunk({places.size(), 4096}, workers, [&](std::size_t first, std::size_t end, unsigned) {
    std::vector<Neighbour> held;
    std::vector<Neighbour> offered;
    std::vector<Neighbour> both;
    for (std::size_t i = first; i < end; ++i) {
      held.clear();
      offered.clear();
      lists.append_to(held, places[i] - 1, first_col);
      found.append_to(offered, i, 0);
      both.resize(held.size() + offered.size());
      std::merge(held.begin(), held.end(), offered.begin(), offered.end(), both.begin());
      lists.assign(both, places[i] - 1, first_col);
    }
  });
}

/// Answers that R holds, with a list of `callbacks`. `last_distances()` gives each query's distance
/// to its last neighbour. `correct` and `improve` are as in ApproximateAnswers, and the second
/// takes the fields of a Shortfall. R may move its matrices in either, so no pointer into them is
/// kept.
class CallbackAnswers final : public ApproximateAnswers {
 public:
  CallbackAnswers(std::size_t queries, const Rcpp::List& callbacks)
      : queries_(queries),
        last_distances_(callbacks["last_distances"]),
        correct_(callbacks["correct"]),
        improve_(callbacks["improve"]) {}

  std::size_t queries() const override { return queries_; }

  std::vector<Row> farthest(std::size_t count) override {
    const Rcpp::NumericVector distances = last_distances_();
    return farthest_of(count, queries_, [&](Row query) { return distances[query]; });
  }

  std::vector<double> correct(const std::vector<Row>& queries) override {
    return Rcpp::as<std::vector<double>>(correct_(counted_from_one(queries)));
  }

  bool improve(const Shortfall& shortfall) override {
    return Rcpp::as<bool>(improve_(counted_from_one(shortfall.queries),
                                   counted_from_one(shortfall.sample), shortfall.miss_rate));
  }

 private:
  std::size_t queries_;
  Rcpp::Function last_distances_;
  Rcpp::Function correct_;
  Rcpp::Function improve_;
};

}  // namespace
}  // namespace warpknn::r

// Changes `idx` and `dist` in place.
// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_merge_lists(SEXP idx, SEXP dist, bool self, const std::vector<int>& places,
                              const Rcpp::List& found, const Rcpp::List& runtime) {
  return warpknn::r::value_or_failure([&] {
    warpknn::r::Session session(runtime);
    warpknn::r::merge({idx, dist}, self, places, {found["idx"], found["dist"]}, session.workers);
    return R_NilValue;
  });
}

// [[Rcpp::export(rng = false)]]
std::vector<int> cpp_draw_rows(int size, int count, double seed, int round) {
  using namespace warpknn;
  return r::counted_from_one(draw_sample(size, count, mix(mix(r::as_seed(seed), round), size)));
}

// The mean recall of `queries` answers, from samples of at least `size`. `measure(size)` gives the
// recall of each query in a fresh sample of up to that size.
// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_validate_recall(int queries, int size, SEXP measure) {
  using namespace warpknn;
  return r::value_or_failure([&] {
    const auto summary = [&](std::size_t rows) {
      return summarise(Rcpp::as<std::vector<double>>(Rcpp::Function(measure)(rows)), queries);
    };
    return validate_recall(size, summary).mean;
  });
}

// `free_queries` is as in `OutlierPlan`, and the callbacks are those of `CallbackAnswers`.
// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_correct_outliers(int queries, double target, int free_queries,
                                   const Rcpp::List& callbacks) {
  using namespace warpknn;
  return r::value_or_failure([&] {
    r::CallbackAnswers answers(queries, callbacks);
    OutlierPlan plan;
    plan.target = target;
    plan.free_queries = free_queries;
    Accuracy accuracy;
    correct_outliers(answers, plan, accuracy);
    return accuracy.exact_rows;
  });
}

// `job` has a `metric` and a `recall`.
// [[Rcpp::export(rng = false)]]
bool cpp_is_worth_approximating(int cols, const Rcpp::List& job) {
  return warpknn::is_worth_approximating(cols, warpknn::r::metric_field(job), job["recall"]);
}

// [[Rcpp::export(rng = false)]]
bool cpp_repays_a_gpu(std::size_t rows, std::size_t cols, std::size_t queries) {
  return warpknn::repays_a_gpu({rows, cols}, queries);
}
