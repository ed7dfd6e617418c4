#include "core/index/blends.h"

#include <cmath>

#include "core/base/random.h"
#include "core/metric/scaling.h"

namespace warpknn {

Blends::Blends(const Source& rows, Metric metric, Sample sample)
    : rows_(rows), metric_(metric), pairs_(sample.count) {
  const std::size_t count = rows.shape().rows;
  for (std::size_t line = 0; line < pairs_.size(); ++line) {
    const auto first = static_cast<Row>(mix(sample.seed, 2 * line) % count);
    const auto second = static_cast<Row>(mix(sample.seed, 2 * line + 1) % count);
    pairs_[line] = {first, second, 1 - std::abs(sample.weight), sample.weight};
    if (is_angular(metric)) weigh_directions(line);
  }
}

void Blends::weigh_directions(std::size_t line) {
  const std::size_t cols = shape().cols;
  std::vector<double> scratch(cols);
  const auto gain = [&](const Source& source, std::size_t row) {
    return unit_map(source.row(row, scratch.data()), cols, metric_).gain;
  };
  Pair& pair = pairs_[line];
  pair.first_weight *= gain(rows_, pair.first);
  pair.second_weight *= gain(rows_, pair.second);
  // Opposite rows cancel, and leave no direction.
  if (gain(*this, line) == 0) pair = {pair.first, pair.first, 1, 0};
}

const double* Blends::read(Run run, double* scratch) const {
  const Pair& pair = pairs_[run.line];
  std::vector<double> other(run.count);
  const double* first = rows_.read({pair.first, run.first, run.count}, scratch);
  const double* second = rows_.read({pair.second, run.first, run.count}, other.data());
  for (std::size_t i = 0; i < run.count; ++i) {
    if (metric_ == Metric::hamming) {
      const auto draw = static_cast<double>(mix(run.line, run.first + i)) * 0x1p-64;
      scratch[i] = draw < pair.first_weight ? first[i] : second[i];
    } else {
      scratch[i] = pair.first_weight * first[i] + pair.second_weight * second[i];
    }
  }
  return scratch;
}

std::size_t Blends::most_nonzeros(std::size_t line) const {
  return rows_.most_nonzeros(pairs_[line].first) + rows_.most_nonzeros(pairs_[line].second);
}

void Blends::nonzeros(Run run, std::vector<Nonzero>& out) const {
  std::vector<double> values(run.count);
  read(run, values.data());
  out.clear();
  for (std::size_t i = 0; i < run.count; ++i) {
    if (values[i] != 0) out.push_back({static_cast<std::uint32_t>(run.first + i), values[i]});
  }
}

}  // namespace warpknn
