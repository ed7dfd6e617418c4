// Checksums that detect accidental damage to arrays of numbers, though not forgery.
//
// An array is read as 64-bit words, and its checksum is the sum of `mix(word, position)`. Since
// `mix` is one-to-one, any change within one word is certain to change the sum. The words are made
// from the numbers' values, so byte order does not matter, and a sum may be split among threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/base/workers.h"

namespace warpknn {

/// A view of `count` numbers of `size` bytes each, where `size` is 1, 4 or 8.
struct NumberArray {
  const void* data = nullptr;
  std::size_t count = 0;
  std::size_t size = 1;
};

/// The checksum covers the array's count and size too. To combine checksums, chain them through
/// `mix`.
std::uint64_t checksum(NumberArray array);

/// The same for each of the arrays, from several threads.
std::vector<std::uint64_t> checksums(const std::vector<NumberArray>& arrays, Workers& workers);

}  // namespace warpknn
