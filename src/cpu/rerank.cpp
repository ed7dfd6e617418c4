#include "cpu/rerank.h"

#include <algorithm>

#include "cpu/parallel.h"
#include "cpu/tuning.h"

namespace warpknn::cpu {

std::size_t Answers::offset(Row position) const {
  return (output_.self ? data_.rows() : 0) + data_.source_row(position);
}

void Answers::write(Row position, const Neighbour* sorted) const {
  std::size_t at = offset(position);
  for (std::size_t i = 0; i < others(); ++i, at += data_.rows()) {
    output_.idx[at] = static_cast<int>(sorted[i].row + 1);
    output_.dist[at] = sorted[i].distance;
  }
}

void Answers::prefetch(Row position) const {
  std::size_t at = offset(position);
  for (std::size_t i = 0; i < std::min(others(), kPrefetchedEntries); ++i, at += data_.rows()) {
    cpu::prefetch(output_.idx + at, 1);
    cpu::prefetch(output_.dist + at, 1);
  }
}

std::vector<double> Answers::distances(Rows positions) const {
  std::vector<double> distances(positions.size() * others());
  for_each_row(data_.workers(), {positions.size(), rows_per_item(others())}, [&](Row i, Worker) {
    const double* const first = output_.dist + offset(positions[i]);
    for (std::size_t j = 0; j < others(); ++j)
      distances[i * others() + j] = first[j * data_.rows()];
  });
  return distances;
}

void Answers::write_self() const {
  if (!output_.self) return;
  for_each_row(data_.workers(), {data_.rows(), rows_per_item(1)}, [&](Row row, Worker) {
    output_.idx[row] = static_cast<int>(row + 1);
    output_.dist[row] = 0;
  });
}

void Ruler::start_from(Row query) {
  data_->kernels().map_row(data_->table(), query, query_.reserve(data_->cols()));
}

const double* Ruler::squared(Rows rows) {
  data_->kernels().distances(data_->table(), query_.data(), rows, squared_.reserve(rows.size()));
  return squared_.data();
}

double Reranker::answer(Row query, Span<Candidate> list) {
  const std::size_t others = answers_->others();
  answers_->prefetch(query);
  ruler_.start_from(query);
  found_.clear();
  double distance = add(list.slice(0, others));

  const double ceiling = data_->errors().ceiling(data_->norm(query), distance);
  std::size_t end = others;
  while (end < list.size() && list[end].exists() && list[end].score() <= ceiling) ++end;
  if (end > others) distance = add(list.slice(others, end - others));

  answers_->write(query, found_.data());
  return distance;
}

/// Measures more entries, and returns what `answer` would if they were the last.
double Reranker::add(Span<Candidate> entries) {
  rows_.clear();
  for (const Candidate entry : entries) rows_.push_back(entry.position());
  const double* const squared = ruler_.squared(rows_);
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    found_.push_back(ruler_.neighbour(rows_[i], squared[i]));
  }
  // The filter's order is usually right already.
  if (!std::is_sorted(found_.begin(), found_.end())) std::sort(found_.begin(), found_.end());
  return data_->frame().filter_distance(found_[answers_->others() - 1].distance);
}

}  // namespace warpknn::cpu
