// How two rows' neighbour lists overlap, in integers, so that every device gets the same graph.
//
// A row's list is the row itself, at rank 0, and then its neighbours. The *holders* of a row are
// the rows that list it. Two rows overlap if one is among the holders of an entry of the other.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/base/types.h"

namespace warpknn {

/// The bits that hold any number below `count`.
constexpr unsigned bits_below(std::size_t count) {
  unsigned bits = 0;
  while ((std::size_t{1} << bits) < count) ++bits;
  return bits;
}

/// A view.
struct NeighbourLists {
  /// Column-major and counted from 1, without the rows themselves.
  const int* others = nullptr;
  Row rows = 0;
  /// The columns of `others`, plus one.
  std::uint32_t width = 0;

  WARPKNN_SHARED std::size_t entries() const { return std::size_t{rows} * width; }

  WARPKNN_SHARED Row at(Row row, std::uint32_t rank) const {
    return rank == 0 ? row : static_cast<Row>(others[std::size_t{rank - 1} * rows + row]) - 1;
  }
};

/// A row that lists another. Its rank there lies above the row's bits if the Overlap is `ranked`.
using ReverseNeighbour = std::uint32_t;

/// The *strength* of a pair is the number of entries that its lists share or, if `ranked`, more the
/// lower the sum of the two ranks of its best shared entry. It is 0 if they share none.
struct Overlap {
  bool ranked = false;
  /// Whether a row is paired with itself.
  bool loops = true;
  std::uint32_t width = 0;
  unsigned row_bits = 0;
  /// Weaker pairs are pruned. Between 1 and `strongest() + 1`.
  std::uint32_t least = 1;

  WARPKNN_SHARED std::uint32_t strongest() const { return ranked ? 2 * width - 1 : width; }

  WARPKNN_SHARED ReverseNeighbour reverse_neighbour(Row row, std::uint32_t rank) const {
    return ranked ? rank << row_bits | row : row;
  }

  WARPKNN_SHARED Row row(ReverseNeighbour reverse_neighbour) const {
    return reverse_neighbour & ((ReverseNeighbour{1} << row_bits) - 1);
  }

  /// What the entry of some list at `rank` gives the pair of that list and `reverse_neighbour`.
  WARPKNN_SHARED std::uint32_t share(std::uint32_t rank, ReverseNeighbour reverse_neighbour) const {
    return ranked ? strongest() - rank - (reverse_neighbour >> row_bits) : 1;
  }

  WARPKNN_SHARED std::uint32_t combine(std::uint32_t strength, std::uint32_t share) const {
    if (!ranked) return strength + share;
    return strength > share ? strength : share;
  }

  /// Only holders below this can give the entry at `rank` a share that counts.
  WARPKNN_SHARED ReverseNeighbour reverse_limit(std::uint32_t rank) const {
    if (!ranked || least + rank <= width) return ~ReverseNeighbour{0};
    return least + rank < 2 * width ? (2 * width - least - rank) << row_bits : 0;
  }

  /// Whether a list's entry at `rank` has far more holders than all but `least - 1` of its entries,
  /// where `reverse_neighbours(rank)` counts them. Fewer than `least` entries are such hubs, so
  /// every pair that survives is found through another entry, and need only be looked up among a
  /// hub's.
  template <class Count>
  WARPKNN_SHARED bool is_hub(std::uint32_t rank, Count reverse_neighbours) const {
    if (ranked) return false;
    const std::uint32_t rival = reverse_neighbours(rank) / (4 * width);
    if (rival == 0) return false;
    std::uint32_t rivals = 0;
    for (std::uint32_t other = 0; other < width && rivals < least; ++other) {
      rivals += reverse_neighbours(other) >= rival ? 1 : 0;
    }
    return rivals < least;
  }
};

}  // namespace warpknn
