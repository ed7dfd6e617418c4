#include "cpu/data/query_rows.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/loops.h"
#include "cpu/base/parallel.h"

namespace warpknn::cpu {
namespace {

/// Presents mapped queries as a Source. Every Run that is read must be a whole row.
class MappedQueries final : public Source {
 public:
  explicit MappedQueries(const Queries& queries) : queries_(queries) {}

  Shape shape() const override { return queries_.shape(); }
  Layout layout() const override { return Layout::by_row; }
  const double* read(Run run, double* scratch) const override {
    queries_.read({static_cast<Row>(run.line), static_cast<Row>(run.line + 1)}, scratch);
    return scratch;
  }

 private:
  const Queries& queries_;
};

}  // namespace

QueryRows::QueryRows(const Queries& queries, const Dataset& targets, Workers& workers)
    : targets_(targets), order_(count_up(queries.shape().rows)), norms_(rows()) {
  const bool sparse = queries.is_sparse() && keeps_zeros(targets.scaling().metric);
  if (sparse && keep_sparse(queries, workers)) return;
  mapped_.reserve(rows() * targets.cols());
  reduced_.emplace(queries.shape(), targets.scaling().norm());
  for_each_item(workers, Pieces(rows(), rows_per_item(targets.cols())), [&](Range some, Worker) {
    queries.read(some, &mapped_[some.begin * targets.cols()]);
    for (Row row = some.begin; row < some.end; ++row) reduce(row);
  });
}

const double* QueryRows::mapped(Row position, Buffer<double>& scratch) const {
  if (reduced_) return &mapped_[order_[position] * targets_.cols()];
  targets_.kernels().map_row(sparse_table_, position, scratch.reserve(targets_.cols()));
  return scratch.data();
}

void QueryRows::reorder(std::vector<Row> order, Workers& workers) {
  order_ = std::move(order);
  if (sparse_) return measure_sparse(workers);
  for_each_row(workers, Pieces(rows(), rows_per_item(targets_.cols())),
               [&](Row position, Worker) { reduce(position); });
}

bool QueryRows::keep_sparse(const Queries& queries, Workers& workers) {
  squared_.resize(rows());
  sparse_table_.sparse =
      &sparse_.emplace(MappedQueries(queries), order_, targets_.kernels(), workers);
  sparse_table_.cols = targets_.cols();
  sparse_table_.norm = targets_.scaling().norm();
  sparse_table_.double_reduction = targets_.reduction();
  sparse_table_.norms = squared_.data();
  measure_sparse(workers);
  const auto is_near = [](float squared) { return std::sqrt(squared) < kGreatestReduced; };
  if (!std::all_of(squared_.begin(), squared_.end(), is_near)) sparse_.reset();
  return sparse_.has_value();
}

void QueryRows::measure_sparse(Workers& workers) {
  for_each_row(workers, Pieces(rows(), rows_per_item(targets_.cols())), [&](Row position, Worker) {
    const double squared = targets_.kernels().squared_norm(sparse_table_, position);
    squared_[position] = static_cast<float>(squared);
    norms_[position] = targets_.rounded_norm(squared_[position]);
  });
}

void QueryRows::reduce(Row position) {
  const double* const mapped = &mapped_[order_[position] * targets_.cols()];
  const float largest =
      targets_.kernels().reduce_query(targets_.reduction(), mapped, (*reduced_)[position]);
  norms_[position] = targets_.rounded_norm(reduced_->measure(position));
  if (largest >= kGreatestReduced) norms_[position].residual = HUGE_VALF;
}

}  // namespace warpknn::cpu
