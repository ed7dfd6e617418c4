#include "cpu/knn/rerank.h"

#include <algorithm>

#include "cpu/tuning.h"

namespace warpknn::cpu {

const double* DistanceComputer::squared(const double* query, Rows rows) {
  double* const out = squared_.reserve(std::max(rows.size(), kBlockRows));
  data_->kernels().distances(data_->table(), query, rows, out);
  return out;
}

const double* DistanceComputer::roughly_squared(const double* query, Rows rows) {
  const Table& table = data_->table();
  if (table.sparse == nullptr || table.norm != Norm::l2) return squared(query, rows);
  double* const out = squared_.reserve(std::max(rows.size(), kBlockRows));
  table.sparse->rough_distances(table, query, rows, out);
  return out;
}

void Reranker::start_from(const double* query) {
  query_ = query;
  found_.clear();
}

double Reranker::add(Span<Candidate> entries) {
  rows_.clear();
  for (const Candidate entry : entries) rows_.push_back(entry.position());
  const double* const squared = computer_.squared(query_, rows_);
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    // `push_back` would copy it from the stack in one load, which waits for both fields' stores.
    found_.emplace_back() = computer_.neighbour(rows_[i], squared[i]);
  }
  // The order of the scores is usually right already.
  if (!std::is_sorted(found_.begin(), found_.end())) std::sort(found_.begin(), found_.end());
  return data_->scaling().reduced_distance(found_[others_ - 1].distance);
}

double Reranker::add_plausible(Span<Candidate> list, RowNorm query, const ErrorModel& errors) {
  const double distance = add(list.slice(0, others_));
  const double ceiling = errors.ceiling(query, distance);
  std::size_t end = others_;
  while (end < list.size() && list[end].exists() && list[end].score() <= ceiling) ++end;
  return end > others_ ? add(list.slice(others_, end - others_)) : distance;
}

}  // namespace warpknn::cpu
