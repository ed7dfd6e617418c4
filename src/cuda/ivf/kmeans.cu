#include "cuda/ivf/kmeans.cuh"

#include <algorithm>

#include "core/ivf/kmeans.h"
#include "cuda/block/reduce.cuh"
#include "cuda/ivf/triangle_pruning.cuh"
#include "cuda/runtime/launch.cuh"

namespace warpknn::cuda {
namespace {

constexpr unsigned kMeanThreads = 256;

struct MeanJob {
  ReducedRows rows;
  GroupsView members;
  ReducedRows centres;
};

/// Moves one centre to the mean of its members, summed in a fixed order. An empty IVF list stays
/// put.
__global__ __launch_bounds__(kMeanThreads) void mean_kernel(MeanJob job) {
  __shared__ float scratch[kMeanThreads / kWarp];
  const Range members{job.members.starts[blockIdx.x], job.members.starts[blockIdx.x + 1]};
  if (members.size() == 0) return;
  float squared = 0;
  for (std::uint32_t col = threadIdx.x; col < job.rows.stride; col += kMeanThreads) {
    float sum = 0;
#pragma unroll 8
    for (Row i = members.begin; i < members.end; ++i) {
      sum += __half2float(job.rows.row(job.members.rows[i])[col]);
    }
    const __half mean = __float2half(sum / members.size());
    job.centres.row(blockIdx.x)[col] = mean;
    squared += __half2float(mean) * __half2float(mean);
  }
  squared = block_sum(squared, scratch);
  if (threadIdx.x == 0) job.centres.bias[blockIdx.x] = -squared / 2;
}

/// The rows that `draw` picks from `among`, or from all rows if that is null.
Buffer<Row> draw_rows(Context& context, Draw draw, const Row* among) {
  Buffer<Row> rows(context, draw.count);
  for_each(context.queue(), "draw_rows", draw.count,
           [draw, among, out = rows.data()] __device__(std::size_t i) {
             out[i] = among != nullptr ? among[draw[i]] : draw[i];
           });
  return rows;
}

/// Groups the queries by the centre that comes first in their lists.
Groups group_by_nearest(Context& context, const Buffer<Row>& queries, Lists<Candidate> lists,
                        std::size_t centres) {
  const Buffer<ListId> labels(context, queries.size());
  for_each(
      context.queue(), "label", queries.size(),
      [lists, out = labels.data()] __device__(std::size_t i) { out[i] = lists[i][0].position(); });
  return group_by_label(context, queries, labels.data(), centres);
}

}  // namespace

CandidateLists nearest_centres(Context& context, ReducedRows rows, ReducedRows centres,
                               const Buffer<Row>& queries, std::size_t width) {
  CandidateLists lists(context, {queries.size(), width});
  TaskList work;
  // Few queries are spread over all multiprocessors, since selection is most of the work.
  const std::size_t share = round_up(ceil_div(queries.size(), context.queue().processors), 16);
  work.add_product({0, static_cast<Row>(queries.size())}, {0, centres.rows},
                   std::min<std::size_t>(share, tuning::kScanQueries));
  scan(context, {rows, centres, queries.data(), lists.view()}, work);
  return lists;
}

IvfLists build_ivf_lists(Context& context, Dataset& data, const KmeansParams& kmeans) {
  IvfLists ivf_lists;
  ivf_lists.centres = ReducedBuffer(context, {kmeans.ivf_lists, data.shape.cols});
  const ReducedRows rows = data.reduced.view();
  const ReducedRows centres = ivf_lists.centres.view();

  const Buffer<Row> training = draw_rows(context, training_draw(kmeans, data.shape.rows), nullptr);
  Groups starting;
  starting.rows = draw_rows(context, starting_draw(kmeans), training.data());
  starting.starts = count_up(context, kmeans.ivf_lists + 1);
  const auto regroup = [&] {
    const CandidateLists nearest = nearest_centres(context, rows, centres, training, 1);
    return group_by_nearest(context, training, nearest.view(), centres.rows);
  };
  train_kmeans(std::exchange(starting, {}), kmeans.iterations, regroup, [&](const Groups& groups) {
    Kernel("mean", mean_kernel)
        .launch(context.queue(), {centres.rows, kMeanThreads}, {rows, groups.view(), centres});
  });

  ivf_lists.assignments = assign(context, data, centres, kmeans.probes);
  measure_ivf_lists(context, data, ivf_lists);
  return ivf_lists;
}

Assignments assign(Context& context, Dataset& data, ReducedRows centres, std::size_t probes) {
  const std::size_t rows = data.shape.rows;
  const Buffer<Row> everyone = count_up(context, rows);
  CandidateLists lists = nearest_centres(context, data.reduced.view(), centres, everyone, probes);
  const Groups groups = group_by_nearest(context, everyone, lists.view(), centres.rows);
  Buffer<ListId> nearest(context, rows * probes);
  for_each(context.queue(), "keep_nearest", rows,
           [rows, lists = lists.view(), order = groups.rows.data(),
            out = nearest.data()] __device__(std::size_t i) {
             const Candidate* list = lists[order[i]];
             for (std::uint32_t rank = 0; rank < lists.width; ++rank)
               out[rank * rows + i] = list[rank].position();
           });
  lists = {};
  if (centres.rows > 1) reorder(context, data, groups.rows.data());
  return {groups.starts.to_host(), std::move(nearest)};
}

}  // namespace warpknn::cuda
