// Sets of the members of one join.
#pragma once

#include <cstddef>
#include <cstdint>

namespace warpknn::cpu {

/// A set of the members of one join, by their numbers, which are below `kCapacity`. Unlike a
/// std::bitset, it can list them quickly.
class MemberSet {
 public:
  static constexpr std::size_t kCapacity = 128;

  MemberSet() = default;

  static MemberSet only(std::size_t member) {
    const std::uint64_t bit = std::uint64_t{1} << member % kWordBits;
    return member < kWordBits ? MemberSet(bit, 0) : MemberSet(0, bit);
  }

  /// The numbers below `count` < `kCapacity`.
  static MemberSet first(std::size_t count) {
    const std::uint64_t bits = (std::uint64_t{1} << count % kWordBits) - 1;
    return count < kWordBits ? MemberSet(bits, 0) : MemberSet(~std::uint64_t{0}, bits);
  }

  bool empty() const { return (low_ | high_) == 0; }
  bool meets(MemberSet other) const { return ((low_ & other.low_) | (high_ & other.high_)) != 0; }
  MemberSet without(MemberSet other) const { return {low_ & ~other.low_, high_ & ~other.high_}; }

  MemberSet& operator|=(MemberSet other) {
    return *this = {low_ | other.low_, high_ | other.high_};
  }

  /// Calls `visit(member)` in ascending order.
  template <class Visit>
  void for_each(Visit visit) const {
    for (std::uint64_t bits = low_; bits != 0; bits &= bits - 1) visit(lowest(bits));
    for (std::uint64_t bits = high_; bits != 0; bits &= bits - 1) visit(kWordBits + lowest(bits));
  }

 private:
  static constexpr std::size_t kWordBits = 64;

  MemberSet(std::uint64_t low, std::uint64_t high) : low_(low), high_(high) {}

  static std::size_t lowest(std::uint64_t bits) { return __builtin_ctzll(bits); }

  std::uint64_t low_ = 0;
  std::uint64_t high_ = 0;
};

}  // namespace warpknn::cpu
