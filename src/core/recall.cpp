#include "core/recall.h"

#include <algorithm>
#include <cmath>

#include "core/hash.h"

namespace warpknn {

RecallSample::RecallSample(Problem& problem, std::size_t size, std::uint64_t seed)
    : problem_(&problem), rows_(std::min(size, problem.shape.rows)), limits_(rows_.size()) {
  problem.progress.enter("measuring recall");
  const Draw draw{seed, rows_.size(), problem.shape.rows};
  for (std::size_t i = 0; i < rows_.size(); ++i) rows_[i] = draw[i];
  solve_exactly(problem, rows_);
  const std::vector<double> truth = problem.engine.distances(rows_);
  for (std::size_t i = 0; i < rows_.size(); ++i) limits_[i] = truth[(i + 1) * problem.others - 1];
}

Recall RecallSample::measure(std::size_t depth) const {
  problem_->progress.enter("measuring recall");
  const std::size_t others = problem_->others;
  const std::vector<Row> unusable = problem_->engine.answer_from_lists(rows_, depth);
  const std::vector<double> found = problem_->engine.distances(rows_);

  double sum = 0;
  double squares = 0;
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    double recall = 1;
    if (!std::binary_search(unusable.begin(), unusable.end(), rows_[i])) {
      const double* row = &found[i * others];
      const double* misses = std::upper_bound(row, row + others, limits_[i] * (1 + 1e-6));
      recall = static_cast<double>(misses - row) / static_cast<double>(others);
    }
    sum += recall;
    squares += recall * recall;
  }
  const auto count = static_cast<double>(rows_.size());
  const double mean = sum / count;
  const double variance = std::max(squares / count - mean * mean, 0.0);
  const double unsampled = 1 - count / static_cast<double>(problem_->shape.rows);
  return {mean, std::sqrt(variance / count * unsampled)};
}

}  // namespace warpknn
