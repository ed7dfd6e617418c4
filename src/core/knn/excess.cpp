#include "core/knn/excess.h"

#include <algorithm>

namespace warpknn {
namespace {

/// The lowest of `values` that at least a `share` of them do not exceed.
float excess_quantile(std::vector<float> values, double share) {
  const auto count = static_cast<std::size_t>(share * static_cast<double>(values.size()));
  const auto nth = values.begin() + static_cast<std::ptrdiff_t>(std::min(count, values.size() - 1));
  std::nth_element(values.begin(), nth, values.end());
  return *nth;
}

}  // namespace

Recall recall_within(Shape answers, const std::vector<float>& excesses, float limit) {
  const std::size_t others = answers.cols;
  std::vector<double> recalls(excesses.size() / others);
  for (std::size_t i = 0; i < excesses.size(); ++i)
    recalls[i / others] += excesses[i] <= limit ? 1 / static_cast<double>(others) : 0;
  return summarise(recalls, answers.rows);
}

float needed_excess(Shape answers, const std::vector<float>& excesses, double target) {
  const double error = recall_within(answers, excesses, excess_quantile(excesses, target)).error;
  return excess_quantile(excesses, target + 2 * error);
}

}  // namespace warpknn
