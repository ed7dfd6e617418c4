#include "cuda/base/footprint.cuh"

#include <algorithm>

#include "cuda/base/groups.cuh"
#include "cuda/exact_index/kd_tree.cuh"
#include "cuda/exact_index/tree_costs.cuh"
#include "cuda/knn/join.cuh"
#include "cuda/knn/scan.cuh"
#include "cuda/runtime/free_memory.cuh"
#include "cuda/runtime/transfer.cuh"
#include "cuda/tuning.cuh"
#include "cuda/warp/tile.cuh"

namespace warpknn::cuda {
namespace {

/// A row's small entries: its map, norm, bias and number, its entries in the arrays of a sort, and
/// its share of the table of distances between centres.
constexpr std::size_t kSmallBytes = 112;
/// The most IVF lists that a row is assigned to for probing.
constexpr std::size_t kProbes = 64;

}  // namespace

DeviceMemory device_memory(const Settings& settings) {
  const Context context(settings);
  DeviceMemory memory;
  memory.free = free_memory(settings.device);
  memory.held = context.held();
  if (const auto limit = settings.memory_limit) {
    memory.free = std::min(memory.free, *limit - std::min(*limit, memory.held));
  }
  // A pool takes memory from the driver in large pieces, and cannot always reuse the gaps.
  memory.slack = memory.free / 8;
  // Hyperplane pruning adds up to half of what one launch's candidate lists take.
  memory.scratch = std::max(context.scratch_share(kStagingBytes), kPacketBytes) +
                   scan_scratch_bytes(context) +
                   context.scratch_share(tuning::kLaunchListBytes) / 2 * 3;
  return memory;
}

std::size_t row_bytes(const Workload& workload) {
  const std::size_t reduced = round_up(workload.cols, kPanelCols) * sizeof(__half);
  const std::size_t loaded = workload.cols * size_of(workload.type) + reduced + kSmallBytes;
  const std::size_t lists = workload.width * (sizeof(Candidate) + sizeof(Neighbour));
  const std::size_t ivf_lists = kProbes * sizeof(ListId);
  // The lists of nearest centres, and then a second copy of the reduced rows as they are reordered.
  const std::size_t ordering = std::max(kProbes * sizeof(Candidate), reduced);
  const std::size_t round = kJoinRows * (sizeof(Member) + sizeof(Candidate));
  // Each edge is held once, and is then a key and a value on both sides of a sort and its scratch.
  const std::size_t linking = workload.width * 7 * sizeof(Row);
  // Without room for a k-d tree, close rows would be left to brute force. Wide rows seldom need
  // one, and a Searcher leaves a quarter of the memory free beside them.
  const std::size_t tree = KdTree::row_bytes(workload.cols);
  const std::size_t searched_tree = workload.cols <= tuning::kMostTreeCols ? tree : 0;
  const std::size_t tree_graph = tree + workload.width * sizeof(Neighbour);
  switch (workload.role) {
    case Role::block:
      return loaded + searched_tree;
    case Role::index:
      return loaded + std::max(reduced, 2 * workload.width * sizeof(Row) + searched_tree);
    case Role::exact_graph:
      return loaded + std::max({reduced, lists, tree_graph});
    case Role::queries:
      return loaded + ivf_lists + std::max(ordering, lists);
    case Role::descent:
      return loaded + std::max(ivf_lists + std::max(ordering, lists + round), tree_graph);
    case Role::index_build:
      break;
  }
  return loaded + ivf_lists + std::max(ordering, lists + std::max(round, linking));
}

bool has_room(const Settings& settings, std::size_t bytes) {
  const DeviceMemory memory = device_memory(settings);
  return bytes + memory.scratch + memory.slack <= memory.free;
}

}  // namespace warpknn::cuda
