#include "cuda/cells.cuh"

#include "core/hash.h"
#include "cuda/block/reduce.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/scan.cuh"
#include "cuda/warp/distance.cuh"

namespace warpknn::cuda {
namespace {

constexpr unsigned kMeanThreads = 256;

struct MeanJob {
  FilterRows rows;
  const Row* members;
  const Row* starts;
  FilterRows centres;
};

/// Moves one centre to the mean of its members, summed in a fixed order. An empty cell stays put.
__global__ __launch_bounds__(kMeanThreads) void mean_kernel(MeanJob job) {
  __shared__ float scratch[kMeanThreads / kWarp];
  const Range members{job.starts[blockIdx.x], job.starts[blockIdx.x + 1]};
  if (members.size() == 0) return;
  float squared = 0;
  for (std::uint32_t col = threadIdx.x; col < job.rows.stride; col += kMeanThreads) {
    float sum = 0;
#pragma unroll 8
    for (Row i = members.begin; i < members.end; ++i) {
      sum += __half2float(job.rows.row(job.members[i])[col]);
    }
    const __half mean = __float2half(sum / members.size());
    job.centres.row(blockIdx.x)[col] = mean;
    squared += __half2float(mean) * __half2float(mean);
  }
  squared = block_reduce(
      squared, [](float a, float b) { return a + b; }, scratch);
  if (threadIdx.x == 0) job.centres.bias[blockIdx.x] = -squared / 2;
}

void move_centres(Context& context, FilterRows rows, const Groups& groups, FilterRows centres) {
  Kernel("mean", mean_kernel)
      .launch(context.queue(), {centres.rows, kMeanThreads},
              {rows, groups.rows.data(), groups.starts.data(), centres});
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

/// Scans some rows against the centres.
struct Assigner {
  Context& context;
  FilterRows rows;
  FilterRows centres;

  CandidateLists nearest(const Buffer<Row>& queries, std::size_t width) const {
    CandidateLists lists(context, {queries.size(), width});
    TaskList work;
    work.add_product({0, static_cast<Row>(queries.size())}, {0, centres.rows});
    scan(context, {rows, centres, queries.data(), lists.view()}, work);
    return lists;
  }

  /// Groups the queries by the first entry of their lists.
  Groups group(const Buffer<Row>& queries, Lists<Candidate> lists) const {
    const Buffer<Cell> labels(context, queries.size());
    for_each(context.queue(), "label", queries.size(),
             [lists, out = labels.data()] __device__(std::size_t i) {
               out[i] = lists[i][0].position();
             });
    return group_by_cell(context, queries, labels.data(), centres.rows);
  }
};

/// How far a `team_gap` of these rows can be from the truth, as a factor on its root.
__device__ double gap_slack(FilterRows rows) { return 1 + rows.stride * 0x1p-23; }

}  // namespace

Cells cluster(Context& context, Dataset& data, const Clustering& clustering) {
  const std::size_t rows = data.shape.rows;
  Cells cells;
  cells.centres = FilterBuffer(context, {clustering.cells, data.shape.cols});
  const Assigner assigner{context, data.filter.view(), cells.centres.view()};

  const Buffer<Row> training =
      draw_rows(context, {mix(clustering.seed, 0), clustering.training_rows, rows}, nullptr);
  Groups groups{draw_rows(context, {mix(clustering.seed, 1), clustering.cells, training.size()},
                          training.data()),
                count_up(context, clustering.cells + 1)};
  move_centres(context, assigner.rows, groups, assigner.centres);
  for (std::size_t i = 0; i < clustering.iterations; ++i) {
    groups = assigner.group(training, assigner.nearest(training, 1).view());
    move_centres(context, assigner.rows, groups, assigner.centres);
  }

  const Buffer<Row> everyone = count_up(context, rows);
  CandidateLists nearest = assigner.nearest(everyone, clustering.probes);
  groups = assigner.group(everyone, nearest.view());
  cells.nearest = Buffer<Cell>(context, rows * clustering.probes);
  for_each(context.queue(), "keep_nearest", rows,
           [rows, lists = nearest.view(), order = groups.rows.data(),
            out = cells.nearest.data()] __device__(std::size_t i) {
             const Candidate* list = lists[order[i]];
             for (std::uint32_t rank = 0; rank < lists.width; ++rank)
               out[rank * rows + i] = list[rank].position();
           });
  nearest = {};
  reorder(context, data, groups.rows.data());
  cells.starts = groups.starts.to_host();
  return cells;
}

void probe(Context& context, const Dataset& data, const Cells& cells, Lists<Candidate> lists,
           std::size_t rank) {
  const std::size_t count = cells.starts.size() - 1;
  const Groups visitors = group_by_cell(context, count_up(context, data.shape.rows),
                                        cells.nearest.data() + rank * data.shape.rows, count);
  const std::vector<Row> starts = visitors.starts.to_host();
  TaskList work;
  for (std::size_t cell = 0; cell < count; ++cell) {
    work.add_product({starts[cell], starts[cell + 1]},
                     {cells.starts[cell], cells.starts[cell + 1]});
  }
  Scan job{data.filter.view(), data.filter.view(), visitors.rows.data(), lists};
  job.lists_by_row = true;
  scan(context, job, work);
}

std::vector<std::uint8_t> needed_cells(Context& context, const Dataset& data, const Cells& cells,
                                       Lists<Candidate> lists, std::size_t others) {
  const FilterRows centres = cells.centres.view();
  const Buffer<CellExtent> extents = zeros<CellExtent>(context, centres.rows);
  for_each<kTeam>(context.queue(), "cell_extents", data.shape.rows,
                  [centres, lists, others, rows = data.filter.view(), norms = data.norms.data(),
                   error = data.error, homes = cells.nearest.data(),
                   extents = extents.data()] __device__(std::size_t i) {
                    const float gap = team_gap(rows.row(i), centres.row(homes[i]), rows.stride);
                    if (lane() % kTeam != 0) return;
                    const double offset = sqrt(double{gap}) * gap_slack(rows) + norms[i].residual;
                    const double reach = offset + error.reach(norms[i], lists[i][others - 1]);
                    atomic_raise(&extents[homes[i]].radius, __double2float_ru(offset));
                    atomic_raise(&extents[homes[i]].reach, __double2float_ru(reach));
                  });

  const Buffer<std::uint8_t> needs(context, std::size_t{centres.rows} * centres.rows);
  for_each<kTeam>(
      context.queue(), "needed_cells", needs.size(),
      [centres, extents = extents.data(), needs = needs.data()] __device__(std::size_t pair) {
        const Row a = static_cast<Row>(pair) / centres.rows;
        const Row b = static_cast<Row>(pair) % centres.rows;
        const float gap = team_gap(centres.row(a), centres.row(b), centres.stride);
        if (lane() % kTeam != 0) return;
        needs[pair] = extents[a].may_need(extents[b], sqrt(double{gap}) / gap_slack(centres));
      });
  return needs.to_host();
}

}  // namespace warpknn::cuda
