#include "core/ivf/kmeans.h"

#include <algorithm>
#include <cmath>

#include "core/base/random.h"

namespace warpknn {
namespace {

constexpr std::size_t kMinIvfLists = 4;
/// `IvfMap::unpruned_lists` grows with the square of this.
constexpr std::size_t kMaxIvfLists = 8192;
constexpr std::size_t kTrainingRowsPerIvfList = 32;
constexpr std::size_t kKmeansIterations = 4;

/// With n rows and c lists, assigning the rows costs n c pairs and each probe n^2 / c. So the lists
/// have the size that suits the device, until their number reaches about the root of n.
std::size_t count_ivf_lists(std::size_t rows, std::size_t others, const DeviceTraits& traits) {
  const auto balanced = static_cast<std::size_t>(2 * std::sqrt(static_cast<double>(rows)));
  const std::size_t ivf_lists =
      std::min({rows / std::max(traits.ivf_list_rows, 4 * others), balanced, kMaxIvfLists});
  return ivf_lists < kMinIvfLists ? 1 : ivf_lists;
}

}  // namespace

KmeansParams plan_kmeans(std::size_t rows, std::size_t others, const DeviceTraits& traits,
                         std::uint64_t seed) {
  KmeansParams kmeans;
  kmeans.ivf_lists = count_ivf_lists(rows, others, traits);
  kmeans.probes = std::min<std::size_t>(others <= 32 ? 32 : 64, kmeans.ivf_lists);
  kmeans.training_rows = std::min(kmeans.ivf_lists * kTrainingRowsPerIvfList, rows);
  kmeans.iterations = kmeans.ivf_lists > 1 ? kKmeansIterations : 0;
  kmeans.seed = mix(seed, 0);
  return kmeans;
}

}  // namespace warpknn
