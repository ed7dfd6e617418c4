// Finds identical rows. Their distances to any query all tie, so no candidate list could be shown
// to be complete, and a large group of them would be searched in quadratic time.
//
// Ties go to the lowest row, so only the first k rows of a group can be among anyone's k nearest.
// The rest are *surplus*, and a search that leaves them out has the same answer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/base/workers.h"
#include "core/data/source.h"

namespace warpknn {

/// With 128 bits, two of kMaxRows different rows collide with a chance below 1e-20.
using RowHash = std::pair<std::uint64_t, std::uint64_t>;

std::vector<RowHash> hash_rows(const Source& source, Workers& workers);

/// The groups of identical rows that are large enough for a sample to meet.
class LargeGroups {
 public:
  LargeGroups() = default;
  LargeGroups(const Source& source, Workers& workers);

  /// The ascending rows of each.
  const std::vector<std::vector<Row>>& groups() const { return groups_; }

  /// A byte for each row, as `QueryJob::allowed`: that of `allowed`, but 0 for the rows that are
  /// surplus among those. It is empty if none is.
  std::vector<std::uint8_t> without_surplus(std::size_t k, const std::uint8_t* allowed) const;

 private:
  std::size_t rows_ = 0;
  std::vector<std::vector<Row>> groups_;
};

}  // namespace warpknn
