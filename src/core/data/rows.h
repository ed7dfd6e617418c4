// Reads whole rows of a source efficiently, whatever its layout. This serves the passes that run on
// the host for every back end.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <vector>

#include "core/base/workers.h"
#include "core/data/source.h"

namespace warpknn {

/// The most rows that a Band spans.
constexpr Row kBand = 512;

/// A few nearby rows that are transposed together: `count` ascending offsets from row `first`.
struct Band {
  Row first = 0;
  Row count = 0;
  std::array<std::uint16_t, kBand> offsets;
};

/// Writes the band's rows of a source that is stored by column to `out`.
void transpose(const Source& source, const Band& band, ListView<double> out);

using RowVisitor = std::function<void(std::size_t row, const double* values)>;

/// Calls `visit` with each row's number and values, from several threads and in no fixed order.
void for_each_row(const Source& source, Workers& workers, const RowVisitor& visit);

/// Writes any `rows` of a source to `out`, row-major.
void gather_rows(const Source& source, const std::vector<Row>& rows, double* out, Workers& workers);

/// A row's hash is the sum of these over its columns. A zero of either sign adds nothing.
std::uint64_t hash_value(double value, std::size_t col, std::uint64_t seed);

}  // namespace warpknn
