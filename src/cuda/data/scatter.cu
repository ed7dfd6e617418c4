#include "cuda/data/scatter.cuh"

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "cuda/block/statistics.cuh"
#include "cuda/data/load.cuh"
#include "cuda/runtime/buffer.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/transfer.cuh"

namespace warpknn::cuda {
namespace {

/// A value, and its index in the row-major array.
struct Entry {
  std::uint64_t place;
  double value;
};

constexpr std::size_t kPacketEntries = kPacketBytes / sizeof(Entry);
/// A warp gathers the statistics of this many values of one row at a time.
constexpr std::size_t kStatisticsCols = 4096;

/// What one packet carries: the run `first`, and the same run of the lines that follow, `lines` in
/// all. A line is a row or a column, whichever the source stores together.
struct Patch {
  Run first;
  std::size_t lines;
};

std::vector<Patch> plan_packets(const Source& source) {
  const std::size_t length = source.line_length();
  std::vector<Patch> patches;
  std::size_t left = 0;
  for (std::size_t line = 0; line < source.lines(); ++line) {
    const std::size_t count = source.most_nonzeros(line);
    if (count > kPacketEntries) {
      for (std::size_t first = 0; first < length; first += kPacketEntries)
        patches.push_back({{line, first, std::min(kPacketEntries, length - first)}, 1});
      left = 0;
    } else if (count < left) {
      ++patches.back().lines;
      left -= count;
    } else {
      patches.push_back({{line, 0, length}, 1});
      left = kPacketEntries - count;
    }
  }
  return patches;
}

template <typename T>
void place_entries(const Queue& queue, const Entry* entries, std::size_t count, T* rows) {
  for_each(queue, "scatter", count, [=] __device__(std::size_t i) {
    rows[entries[i].place] = static_cast<T>(entries[i].value);
  });
}

template <typename T>
DataStatistics gather_statistics(Context& context, const T* rows, Shape shape,
                                 const double* centre) {
  const Buffer<DataStatistics> statistics = zeros<DataStatistics>(context, 1);
  const std::size_t pieces = ceil_div(shape.cols, kStatisticsCols);
  for_each<kWarp>(context.queue(), "statistics", shape.rows * pieces,
                  [=, whole = statistics.data()] __device__(std::size_t item) {
                    const T* row = rows + item / pieces * shape.cols;
                    const std::size_t first = item % pieces * kStatisticsCols;
                    StatisticsAccumulator accumulator;
                    for (std::size_t col = first + lane();
                         col < first + kStatisticsCols && col < shape.cols; col += kWarp) {
                      accumulator.see(row[col], centre[col]);
                    }
                    accumulator.report(whole);
                  });
  return statistics.to_host()[0];
}

}  // namespace

template <typename T>
DataStatistics scatter_rows(Context& context, const LoadJob& job, const double* centre, T* rows) {
  const Shape shape = job.source.shape();
  const bool by_row = job.source.layout() == Layout::by_row;
  const std::size_t line_step = by_row ? shape.cols : 1;
  const std::size_t place_step = by_row ? 1 : shape.cols;
  check(cudaMemsetAsync(rows, 0, shape.rows * shape.cols * sizeof(T), context.queue().stream),
        "fill memory");

  const std::vector<Patch> patches = plan_packets(job.source);
  std::vector<std::size_t> counts(patches.size());
  Upload upload;
  upload.packets = patches.size();
  upload.fill = [&](std::size_t packet, void* host) {
    Entry* const first = static_cast<Entry*>(host);
    Entry* next = first;
    std::vector<Nonzero> stored;
    Run run = patches[packet].first;
    for (std::size_t i = 0; i < patches[packet].lines; ++i, ++run.line) {
      job.source.nonzeros(run, stored);
      for (const Nonzero& one : stored) {
        if (std::is_same_v<T, float> && static_cast<T>(one.value) != one.value)
          throw LosesPrecision{};
        *next++ = {run.line * line_step + one.place * place_step, one.value};
      }
    }
    counts[packet] = next - first;
    return counts[packet] * sizeof(Entry);
  };
  upload.place = [&](std::size_t packet, const void* device, const Queue& queue) {
    place_entries(queue, static_cast<const Entry*>(device), counts[packet], rows);
  };
  transfer(context, job.workers, upload);
  return gather_statistics(context, rows, shape, centre);
}

template DataStatistics scatter_rows(Context&, const LoadJob&, const double*, float*);
template DataStatistics scatter_rows(Context&, const LoadJob&, const double*, double*);

}  // namespace warpknn::cuda
