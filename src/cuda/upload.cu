#include "cuda/upload.cuh"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/narrow.h"
#include "cuda/block/reduce.cuh"
#include "cuda/runtime/buffer.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/transfer.cuh"

namespace warpknn::cuda {
namespace {

constexpr unsigned kTile = 32;
constexpr unsigned kTileWarps = 8;
/// A packet of a column-major source spans this many columns, so that rows are written in runs.
constexpr std::size_t kPacketCols = 64;

/// The queries in a packet. The most keeps a walk of one short enough to interrupt.
constexpr std::size_t kLeastQueries = 16;
constexpr std::size_t kMostQueries = 1024;

Range cut(std::size_t begin, std::size_t step, std::size_t end) {
  return {static_cast<Row>(begin), static_cast<Row>(std::min(begin + step, end))};
}

/// A packet: the same stretch of values from each of some lines, one line after another.
struct Patch {
  Range lines;
  Range values;
};

class Patches {
 public:
  Patches(const Source& source, std::size_t capacity) {
    const bool by_column = source.layout() == Layout::by_column;
    lines_ = by_column ? source.shape().cols : source.shape().rows;
    values_ = by_column ? source.shape().rows : source.shape().cols;
    line_step_ = std::min(lines_, std::max(by_column ? kPacketCols : 1, capacity / values_));
    value_step_ = std::min(values_, capacity / line_step_);
  }

  std::size_t size() const { return ceil_div(lines_, line_step_) * ceil_div(values_, value_step_); }

  Patch operator[](std::size_t packet) const {
    const std::size_t across = ceil_div(values_, value_step_);
    return {cut(packet / across * line_step_, line_step_, lines_),
            cut(packet % across * value_step_, value_step_, values_)};
  }

 private:
  std::size_t lines_, values_, line_step_, value_step_;
};

template <typename T>
struct PlaceJob {
  const T* packet;
  Patch patch;
  bool by_column;
  const double* centre;
  T* rows;
  std::size_t cols;
  Survey* survey;
};

/// Writes one tile of a packet to its place, transposed if need be, and surveys it.
template <typename T>
__global__ __launch_bounds__(kTile* kTileWarps) void place_kernel(PlaceJob<T> job) {
  __shared__ T tile[kTile][kTile + 1];
  const Patch patch = job.patch;
  const unsigned across = ceil_div(patch.values.size(), kTile);
  const unsigned first_line = blockIdx.x / across * kTile;
  const unsigned first_value = blockIdx.x % across * kTile;
  const auto inside = [&](unsigned line, unsigned value) {
    return first_line + line < patch.lines.size() && first_value + value < patch.values.size();
  };

  for (unsigned line = threadIdx.y; line < kTile; line += kTileWarps) {
    if (!inside(line, threadIdx.x)) continue;
    tile[line][threadIdx.x] =
        job.packet[(first_line + line) * patch.values.size() + first_value + threadIdx.x];
  }
  __syncthreads();

  Survey seen;
  for (unsigned y = threadIdx.y; y < kTile; y += kTileWarps) {
    const unsigned line = job.by_column ? threadIdx.x : y;
    const unsigned value = job.by_column ? y : threadIdx.x;
    if (!inside(line, value)) continue;
    const std::size_t at_line = patch.lines.begin + first_line + line;
    const std::size_t at_value = patch.values.begin + first_value + value;
    const std::size_t col = job.by_column ? at_line : at_value;
    const double x = job.rows[(job.by_column ? at_value : at_line) * job.cols + col] =
        tile[line][value];
    seen.largest = fmax(seen.largest, isnan(x) ? HUGE_VAL : fabs(x));
    seen.spread = fmax(seen.spread, fabs(x - job.centre[col]));
  }
  const auto larger = [](double a, double b) { return fmax(a, b); };
  seen = {warp_reduce(seen.largest, larger), warp_reduce(seen.spread, larger)};
  if (lane() == 0) {
    atomic_raise(&job.survey->largest, seen.largest);
    atomic_raise(&job.survey->spread, seen.spread);
  }
}

/// Ends an upload to float.
struct LosesPrecision {};

void copy_run(const Source& source, Run run, double* to) {
  const double* values = source.read(run, to);
  if (values != to) std::memcpy(to, values, run.count * sizeof(double));
}

void copy_run(const Source& source, Run run, float* to) {
  if (const float* floats = source.row_major().floats) {
    std::copy_n(floats + run.line * source.shape().cols + run.first, run.count, to);
    return;
  }
  std::array<double, 2048> scratch;
  for (std::size_t done = 0; done < run.count; done += scratch.size()) {
    const Run piece{run.line, run.first + done, std::min(scratch.size(), run.count - done)};
    if (!narrow(source.read(piece, scratch.data()), to + done, piece.count)) throw LosesPrecision{};
  }
}

}  // namespace

template <typename T>
std::optional<Survey> upload_rows(Context& context, const Load& job, const double* centre,
                                  T* rows) {
  const Patches patches(job.source, kPacketBytes / sizeof(T));
  const Buffer<Survey> survey = zeros<Survey>(context, 1);

  Upload upload;
  upload.packets = patches.size();
  upload.fill = [&](std::size_t packet, void* host) {
    const Patch patch = patches[packet];
    T* to = static_cast<T*>(host);
    for (Row line = patch.lines.begin; line < patch.lines.end; ++line, to += patch.values.size()) {
      copy_run(job.source, {line, patch.values.begin, patch.values.size()}, to);
    }
    return sizeof(T) * patch.lines.size() * patch.values.size();
  };
  upload.place = [&](std::size_t packet, const void* device, const Queue& queue) {
    const Patch patch = patches[packet];
    const std::size_t tiles =
        ceil_div(patch.lines.size(), kTile) * ceil_div(patch.values.size(), kTile);
    Kernel("place", place_kernel<T>)
        .launch(queue, {tiles, {kTile, kTileWarps}},
                {static_cast<const T*>(device), patch, job.source.layout() == Layout::by_column,
                 centre, rows, job.source.shape().cols, survey.data()});
  };
  try {
    transfer(context, job.workers, upload);
  } catch (const LosesPrecision&) {
    return std::nullopt;
  }
  return survey.to_host()[0];
}

template std::optional<Survey> upload_rows(Context&, const Load&, const double*, float*);
template std::optional<Survey> upload_rows(Context&, const Load&, const double*, double*);

void stream_queries(Context& context, const QueryJob& job,
                    const std::function<void(Range, const double*, const Queue&)>& consume) {
  const Shape shape = job.queries.shape();
  const std::size_t most = kPacketBytes / sizeof(double) / shape.cols;
  if (most == 0) {
    std::vector<double> row(shape.cols);
    for (Row query = 0; query < shape.rows; ++query) {
      job.queries.read({query, query + 1}, row.data());
      consume({query, query + 1}, Buffer<double>(context, row).data(), context.queue());
      job.workers.progress().update(static_cast<double>(query) / static_cast<double>(shape.rows));
    }
    return context.wait();
  }

  // Two packets a thread, so that reading the second overlaps the work on the first.
  const std::size_t step = std::min(
      {most, kMostQueries, std::max(shape.rows / (2 * job.workers.size()) + 1, kLeastQueries)});
  Upload upload;
  upload.packets = ceil_div(shape.rows, step);
  upload.fill = [&](std::size_t packet, void* host) {
    const Range queries = cut(packet * step, step, shape.rows);
    job.queries.read(queries, static_cast<double*>(host));
    return sizeof(double) * queries.size() * shape.cols;
  };
  upload.place = [&](std::size_t packet, const void* device, const Queue& queue) {
    consume(cut(packet * step, step, shape.rows), static_cast<const double*>(device), queue);
  };
  transfer(context, job.workers, upload);
}

}  // namespace warpknn::cuda
