// Outputs whose length depends on the data, and is checked before any of it is stored.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "core/base/types.h"

namespace warpknn {

/// The output has more entries than the caller allows.
struct Oversized {
  double entries;
  bool estimated;  ///< from a sample, which put it far above the limit
};

/// The number of entries in each of some rows of an output.
using Lengths = std::vector<std::uint32_t>;

/// Counts the entries of ascending `rows`. Zeros may be added or left out.
using Measure = std::function<Lengths(const std::vector<Row>& rows)>;

/// Measures ever larger samples of `rows` rows, a few percent in all, and throws Oversized as soon
/// as one shows that they have over `limit` entries. Counting so many could take hours.
void refuse_by_sample(std::size_t rows, const Measure& measure, std::size_t limit);

/// The sum of `lengths`. Throws Oversized if that is over `limit`.
std::size_t total_within(const Lengths& lengths, std::size_t limit);

}  // namespace warpknn
