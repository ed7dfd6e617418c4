// Reads an array as doubles, whichever type of number its container or file stores.
#pragma once

#include <cstddef>
#include <cstdint>

namespace warpknn::r {

/// The least `int32` is R's missing value.
enum class Encoding : std::uint8_t { float64, float32, int32, int8, uint8 };

std::size_t size_of(Encoding encoding);

/// An array in memory that someone else owns.
struct Values {
  const void* data;
  Encoding encoding;

  /// As `Source::read`, for the `count` values from number `first`.
  const double* read(std::size_t first, std::size_t count, double* scratch) const;
};

}  // namespace warpknn::r
