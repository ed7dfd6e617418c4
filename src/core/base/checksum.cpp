#include "core/base/checksum.h"

#include <algorithm>
#include <cstring>

#include "core/base/random.h"

namespace warpknn {
namespace {

/// The numbers in one item of work. A multiple of 8, so that every item starts a word.
constexpr std::size_t kItemNumbers = std::size_t{1} << 18;

/// Packs `count` numbers into a word, with the first in its lowest bits.
template <class Number>
std::uint64_t pack(const unsigned char* bytes, std::size_t count) {
  std::uint64_t word = 0;
  for (std::size_t i = 0; i < count; ++i) {
    Number number = 0;
    std::memcpy(&number, bytes + i * sizeof number, sizeof number);
    word |= std::uint64_t{number} << (8 * sizeof number * i);
  }
  return word;
}

template <class Number>
std::uint64_t sum_words(const unsigned char* bytes, std::size_t first, std::size_t end) {
  constexpr std::size_t kPerWord = 8 / sizeof(Number);
  std::uint64_t sum = 0;
  std::size_t word = first / kPerWord;
  for (; word < end / kPerWord; ++word) sum += mix(pack<Number>(bytes + 8 * word, kPerWord), word);
  if (end % kPerWord != 0) sum += mix(pack<Number>(bytes + 8 * word, end % kPerWord), word);
  return sum;
}

/// The share of a checksum that comes from the numbers from `first` up to `end`.
std::uint64_t partial_sum(NumberArray array, std::size_t first, std::size_t end) {
  const auto* bytes = static_cast<const unsigned char*>(array.data);
  if (array.size == 8) return sum_words<std::uint64_t>(bytes, first, end);
  if (array.size == 4) return sum_words<std::uint32_t>(bytes, first, end);
  return sum_words<std::uint8_t>(bytes, first, end);
}

std::uint64_t initial_sum(NumberArray array) { return mix(mix(0, array.size), array.count); }

}  // namespace

std::uint64_t checksum(NumberArray array) {
  return initial_sum(array) + partial_sum(array, 0, array.count);
}

std::vector<std::uint64_t> checksums(const std::vector<NumberArray>& arrays, Workers& workers) {
  struct Item {
    std::size_t array;
    std::size_t first;
    std::uint64_t sum;
  };
  std::vector<Item> items;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    for (std::size_t first = 0; first < arrays[i].count; first += kItemNumbers)
      items.push_back({i, first, 0});
  }
  workers.for_each(items.size(), [&](std::size_t number, unsigned /*worker*/) {
    Item& item = items[number];
    const NumberArray array = arrays[item.array];
    item.sum = partial_sum(array, item.first, std::min(item.first + kItemNumbers, array.count));
  });
  std::vector<std::uint64_t> sums(arrays.size());
  std::transform(arrays.begin(), arrays.end(), sums.begin(), initial_sum);
  for (const Item& item : items) sums[item.array] += item.sum;
  return sums;
}

}  // namespace warpknn
