// The glue of work over shards, which R steers: its samples, and the merging of its answers.
#include <Rcpp/Lightest>

#include <algorithm>
#include <cstddef>
#include <stdexcept>
#include <vector>

#include "core/base/loops.h"
#include "core/base/neighbours.h"
#include "core/base/random.h"
#include "core/knn/recall.h"
#include "glue/errors.h"
#include "glue/monitor.h"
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

  /// Writes as many as fit.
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

/// `places` are distinct rows of `lists`, from 1, one for each row of `found`.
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
  using warpknn::mix;
  std::vector<int> rows;
  for (const warpknn::Row row :
       warpknn::draw_sample(size, count, mix(mix(warpknn::r::as_seed(seed), round), size))) {
    rows.push_back(static_cast<int>(row + 1));
  }
  return rows;
}
