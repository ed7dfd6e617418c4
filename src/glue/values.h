// Arrays of the kinds of number that containers and files hold.
#pragma once

#include <cstddef>
#include <cstdint>

namespace warpknn::r {

/// The least `int32` is R's missing value.
enum class Encoding : std::uint8_t { float64, float32, int32, int8, uint8 };

std::size_t size_of(Encoding encoding);

/// A view of memory.
struct Values {
  const void* data;
  Encoding encoding;

  /// As `Source::read`, for the `count` values from number `first`.
  const double* read(std::size_t first, std::size_t count, double* scratch) const;
};

}  // namespace warpknn::r
