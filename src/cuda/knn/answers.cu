#include "cuda/knn/answers.cuh"

#include <algorithm>
#include <cstring>
#include <cub/device/device_radix_sort.cuh>

#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/transfer.cuh"

namespace warpknn::cuda {
namespace {

constexpr std::size_t kEntryBytes = sizeof(double) + sizeof(int);

/// A packet: a span of the column-major result, as its distances and then its indices.
struct ResultSpan {
  std::size_t first;
  std::size_t count;
};

void pack(const Queue& queue, Lists<Neighbour> lists, std::size_t rows, const GraphOutput& output,
          ResultSpan span, void* packet) {
  const std::size_t self_cols = output.k - output.others();
  auto* dist = static_cast<double*>(packet);
  int* idx = reinterpret_cast<int*>(dist + span.count);
  for_each(queue, "pack", span.count, [=] __device__(std::size_t i) {
    const std::size_t col = (span.first + i) / rows;
    const Row row = (span.first + i) - col * rows;
    const Neighbour entry = col < self_cols ? Neighbour{0, row} : lists[row][col - self_cols];
    dist[i] = entry.distance;
    idx[i] = static_cast<int>(entry.row + 1);
  });
}

}  // namespace

void download_answers(Context& context, Workers& workers, Lists<Neighbour> answers,
                      std::size_t rows, const GraphOutput& output) {
  const std::size_t entries = rows * output.k;
  const std::size_t step = kPacketBytes / kEntryBytes;
  const auto span_of = [&](std::size_t packet) {
    return ResultSpan{packet * step, std::min(step, entries - packet * step)};
  };

  Download download;
  download.packets = ceil_div(entries, step);
  download.pack = [&](std::size_t packet, void* device, const Queue& queue) {
    pack(queue, answers, rows, output, span_of(packet), device);
    return span_of(packet).count * kEntryBytes;
  };
  download.unpack = [&](std::size_t packet, const void* host) {
    const ResultSpan span = span_of(packet);
    const auto* dist = static_cast<const double*>(host);
    std::memcpy(output.dist + span.first, dist, span.count * sizeof(double));
    std::memcpy(output.idx + span.first, dist + span.count, span.count * sizeof(int));
  };
  transfer(context, workers, download);
}

std::vector<double> download_distances(Context& context, const Dataset& data,
                                       Lists<Neighbour> answers,
                                       const std::vector<Row>& positions) {
  const Buffer<Row> rows(context, positions);
  const Buffer<double> distances(context, positions.size() * answers.width);
  for_each(context.queue(), "gather_distances", distances.size(),
           [answers, rows = rows.data(), source_rows = data.source_rows.data(),
            out = distances.data()] __device__(std::size_t i) {
             out[i] = answers[source_rows[rows[i / answers.width]]][i % answers.width].distance;
           });
  return distances.to_host();
}

std::vector<Row> download_farthest(Context& context, const Dataset& data, Lists<Neighbour> answers,
                                   std::size_t count) {
  // A key holds the top 32 bits of a distance and then a position. Distances are not negative, so
  // they sort as their bits do.
  const auto queries = static_cast<Row>(data.shape.rows);
  const Buffer<std::uint64_t> keys(context, queries);
  const Buffer<std::uint64_t> spare(context, queries);
  for_each(context.queue(), "key_distances", queries,
           [answers, source_rows = data.source_rows.data(),
            out = keys.data()] __device__(std::size_t i) {
             const std::uint64_t high = __double2hiint(answers.last(source_rows[i]).distance);
             out[i] = high << 32 | i;
           });
  cub::DoubleBuffer<std::uint64_t> sorted(keys.data(), spare.data());
  with_scratch(context, "sort distances", [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortKeysDescending(scratch, bytes, sorted, queries, 32, 64,
                                                    context.queue().stream);
  });
  const std::vector<std::uint64_t> first = (sorted.selector == 0 ? keys : spare).to_host(count);
  std::vector<Row> positions(first.begin(), first.end());
  std::sort(positions.begin(), positions.end());
  return positions;
}

}  // namespace warpknn::cuda
