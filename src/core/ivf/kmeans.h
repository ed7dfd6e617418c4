// The k-means that cuts a data set into IVF (inverted file) lists, one for each centre.
//
// A row belongs to the list of its nearest centre. An approximate search scans only the few lists
// that are nearest to a query, and an exact one skips those that a bound rules out. This header
// decides how many lists there are and how they are trained. A back end supplies the arithmetic.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/backend/backend.h"
#include "core/base/random.h"

namespace warpknn {

/// Chooses IVF lists that are large beside the `others` neighbours of a row, and remembers as many
/// for each row as an approximate search may probe. Few rows get a single list.
KmeansParams plan_kmeans(std::size_t rows, std::size_t others, const DeviceTraits& traits,
                         std::uint64_t seed);

/// The rows that the centres are trained on, out of all `rows`.
inline Draw training_draw(const KmeansParams& kmeans, std::size_t rows) {
  return {mix(kmeans.seed, 0), kmeans.training_rows, rows};
}

/// The training rows at which the centres start.
inline Draw starting_draw(const KmeansParams& kmeans) {
  return {mix(kmeans.seed, 1), kmeans.ivf_lists, kmeans.training_rows};
}

/// Lloyd's algorithm. `move(groups)` puts each centre at the mean of its group of rows, and leaves
/// it where it is if the group is empty. `assign()` groups the training rows by nearest centre.
template <typename Groups, typename Assign, typename Move>
void train_kmeans(const Groups& starting, std::size_t iterations, Assign assign, Move move) {
  move(starting);
  for (std::size_t iteration = 0; iteration < iterations; ++iteration) move(assign());
}

}  // namespace warpknn
