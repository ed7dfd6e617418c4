// Size checks for outputs whose length depends on the data, as in radius search and the
// shared-neighbour graph. An output that is too large is refused before any of it is stored.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "core/base/types.h"

namespace warpknn {

/// Thrown when the output has more entries than the caller allows.
struct Oversized {
  double entries;
  bool estimated;  ///< `entries` comes from a sample, and is far above the limit
};

/// The number of entries in each of some rows of an output.
using Lengths = std::vector<std::uint32_t>;

/// Counts the entries of each of the ascending `rows`. Only sums are taken from the result, so it
/// may have extra zeros, or leave zeros out.
using Measure = std::function<Lengths(const std::vector<Row>& rows)>;

/// Measures ever larger samples of the output's `rows` rows, a few percent in all, and throws
/// Oversized as soon as one shows that the whole has over `limit` entries. Counting such an output
/// in full could take hours. Returning does not prove that it fits.
void refuse_by_sample(std::size_t rows, const Measure& measure, std::size_t limit);

/// The sum of `lengths`. Throws Oversized if that is over `limit`.
std::size_t total_within(const Lengths& lengths, std::size_t limit);

}  // namespace warpknn
