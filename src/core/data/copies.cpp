#include "core/data/copies.h"

#include <algorithm>

#include "core/base/loops.h"
#include "core/base/random.h"
#include "core/data/rows.h"
#include "core/data/sparse.h"

namespace warpknn {
namespace {

constexpr std::size_t kSampledRows = 2048;
/// A candidate list has room for a group that is smaller than this.
constexpr std::size_t kLeastGroup = 32;

}  // namespace

std::vector<RowHash> hash_rows(const Source& source, Workers& workers) {
  std::vector<RowHash> hashes(source.shape().rows);
  for_each_nonzero(source, workers, [&](Row row, std::uint32_t col, double value) {
    hashes[row].first += hash_value(value, col, 1);
    hashes[row].second += hash_value(value, col, 2);
  });
  return hashes;
}

LargeGroups::LargeGroups(const Source& source, Workers& workers) : rows_(source.shape().rows) {
  const std::vector<RowHash> hashes = hash_rows(source, workers);
  std::vector<RowHash> sampled;
  for (const Row row : draw_sample(kSampledRows, rows_, 0)) sampled.push_back(hashes[row]);
  std::sort(sampled.begin(), sampled.end());

  std::vector<Row> group_of(rows_);
  for_each_index(rows_, workers, [&](Row row) {
    const auto found = std::lower_bound(sampled.begin(), sampled.end(), hashes[row]);
    const bool is_sampled = found != sampled.end() && *found == hashes[row];
    group_of[row] = (is_sampled ? found : sampled.end()) - sampled.begin();
  });
  groups_.resize(sampled.size());
  for (Row row = 0; row < rows_; ++row) {
    if (group_of[row] < groups_.size()) groups_[group_of[row]].push_back(row);
  }
  const auto is_small = [](const std::vector<Row>& group) { return group.size() < kLeastGroup; };
  groups_.erase(std::remove_if(groups_.begin(), groups_.end(), is_small), groups_.end());
}

std::vector<std::uint8_t> LargeGroups::without_surplus(std::size_t k,
                                                       const std::uint8_t* allowed) const {
  const auto has_surplus = [&](const std::vector<Row>& group) { return group.size() > k; };
  if (std::none_of(groups_.begin(), groups_.end(), has_surplus)) return {};
  std::vector<std::uint8_t> mask(rows_, 1);
  if (allowed != nullptr) std::copy_n(allowed, rows_, mask.begin());
  for (const std::vector<Row>& group : groups_) {
    auto row = group.begin();
    for (std::size_t kept = 0; kept < k && row != group.end(); ++row) kept += mask[*row];
    for (; row != group.end(); ++row) mask[*row] = 0;
  }
  return mask;
}

}  // namespace warpknn
