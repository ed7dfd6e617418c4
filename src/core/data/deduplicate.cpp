#include "core/data/deduplicate.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/loops.h"
#include "core/data/copies.h"

namespace warpknn {

WithoutCopies::WithoutCopies(const Source& source, GraphOutput output, Workers& workers)
    : output_(output), grouped_(count_up(source.shape().rows)), group_(grouped_.size()) {
  const std::vector<RowHash> hashes = hash_rows(source, workers);
  Progress& progress = workers.progress();
  const auto rows = static_cast<double>(grouped_.size());
  std::size_t compared = 0;
  std::stable_sort(grouped_.begin(), grouped_.end(), [&](Row a, Row b) {
    if (++compared % 65536 == 0)
      progress.update(std::min(static_cast<double>(compared) / (rows * std::log2(rows)), 1.0));
    return hashes[a] < hashes[b];
  });

  Row start = 0;
  for_each_in_turn(grouped_.size(), progress, [&](Row i) {
    if (hashes[grouped_[i]] != hashes[grouped_[start]]) start = i;
    group_[grouped_[i]] = i - start > output.others() ? start : kKept;
  });
  std::vector<Row> kept;
  for (Row row = 0; row < group_.size(); ++row) {
    if (group_[row] == kKept) kept.push_back(row);
  }
  kept_.emplace(source, std::move(kept));
}

void WithoutCopies::expand(Progress& progress) const {
  // From the back, so that no entry is overwritten before it has moved.
  const std::size_t rows = group_.size();
  std::size_t from = kept_->rows().size() * output_.k;
  for (std::size_t col = output_.k; col-- > 0;) {
    progress.update(1 - static_cast<double>(col) / static_cast<double>(output_.k));
    const bool is_self = output_.self && col == 0;
    for (std::size_t row = rows; row-- > 0;) {
      std::size_t neighbour = row;
      double distance = 0;
      if (group_[row] == kKept) {
        neighbour = kept_->rows()[output_.idx[--from] - 1];
        distance = output_.dist[from];
      } else if (!is_self) {
        neighbour = grouped_[group_[row] + col - (output_.self ? 1 : 0)];
      }
      output_.idx[col * rows + row] = static_cast<int>(neighbour + 1);
      output_.dist[col * rows + row] = distance;
    }
  }
}

}  // namespace warpknn
