#include "cuda/data/dataset.cuh"

#include <cmath>

#include "cuda/data/load.cuh"
#include "cuda/data/norms.cuh"
#include "cuda/data/scatter.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/warp/distance.cuh"
#include "cuda/warp/tile.cuh"

namespace warpknn::cuda {
namespace {

void end_bias(const Queue& queue, ReducedRows rows) {
  for_each(queue, "end_bias", 1, [=] __device__(std::size_t) { rows.bias[rows.rows] = -INFINITY; });
}

/// Returns false, and keeps nothing, if T would change a value.
template <typename T>
bool store_as(Context& context, const LoadJob& job, Dataset& data) {
  Buffer<T> values(context, data.shape.rows * data.shape.cols);
  const auto send = job.source.is_sparse() ? scatter_rows<T> : upload_rows<T>;
  DataStatistics statistics;
  try {
    statistics = send(context, job, data.centre.data(), values.data());
  } catch (const LosesPrecision&) {
    return false;
  }
  data.scaling = make_scaling(job.source, job.sample_statistics, statistics, job.workers);
  data.stored = std::move(values);
  return true;
}

Rounding add_reduced(Context& context, Dataset& data, const Dataset& targets) {
  data.maps = Buffer<RowMap>(context, data.shape.rows);
  data.reduced = ReducedBuffer(context, data.shape, targets.scaling.norm());
  data.norms = Buffer<RowNorm>(context, data.shape.rows);
  data.source_rows = count_up(context, data.shape.rows);
  return round_rows(context, data, targets);
}

}  // namespace

ReducedBuffer::ReducedBuffer(Context& context, Shape shape, Norm norm)
    : values_(context, shape.rows * round_up(shape.cols, kPanelCols)),
      bias_(context, shape.rows + 1),
      view_{values_.data(),
            bias_.data(),
            static_cast<Row>(shape.rows),
            static_cast<std::uint32_t>(shape.cols),
            static_cast<std::uint32_t>(round_up(shape.cols, kPanelCols)),
            norm} {
  end_bias(context.queue(), view_);
}

Dataset load_dataset(Context& context, const LoadJob& job) {
  Dataset data;
  data.shape = job.source.shape();
  data.centre = Buffer<double>(context, job.sample_statistics.centre);
  if (!job.sample_statistics.fits_float || !store_as<float>(context, job, data)) {
    store_as<double>(context, job, data);
  }

  const Rounding rounding = add_reduced(context, data, data);
  if (rounding.directionless != 0)
    reject_directionless(job.source, data.scaling.metric, job.workers);

  // Half precision has 11 significant bits, and steps of 2^-24 near zero.
  data.error.relative = 0x1p-11;
  data.error.absolute = std::sqrt(static_cast<double>(data.shape.cols)) * 0x1p-25;
  data.error.largest_residual = rounding.largest_residual;
  data.error.largest_squared = rounding.largest_squared;
  data.error.accumulation = tensor_accumulation(data.shape.cols);
  data.error = data.error.in_norm(data.scaling.norm(), data.shape.cols);
  return data;
}

Dataset load_queries(Context& context, const QueryJob& job, const Dataset& targets,
                     const QueryConsumer& consumer) {
  Dataset data;
  data.shape = job.queries.shape();
  Buffer<double> values(context, data.shape.rows * data.shape.cols);
  upload_queries(context, job, values.data(), consumer);
  data.stored = std::move(values);
  add_reduced(context, data, targets);
  return data;
}

Buffer<float> mask_bias(Context& context, const Dataset& data, const std::uint8_t* allowed) {
  const Buffer<std::uint8_t> bytes(context, allowed, data.shape.rows);
  Buffer<float> bias(context, data.shape.rows + 1);
  for_each(context.queue(), "mask_bias", bias.size(),
           [rows = data.reduced.view(), source_rows = data.source_rows.data(), bytes = bytes.data(),
            out = bias.data()] __device__(std::size_t i) {
             out[i] = i < rows.rows && bytes[source_rows[i]] != 0 ? rows.bias[i] : -INFINITY;
           });
  return bias;
}

void reorder(Context& context, Dataset& data, const Row* order) {
  ReducedBuffer reduced(context, data.shape, data.reduced.view().norm);
  Buffer<RowNorm> norms(context, data.shape.rows);
  Buffer<Row> source_rows(context, data.shape.rows);
  for_each<kTeam>(
      context.queue(), "reorder_rows", data.shape.rows,
      [order, from = data.reduced.view(), to = reduced.view()] __device__(std::size_t i) {
        const auto* source = reinterpret_cast<const uint4*>(from.row(order[i]));
        auto* target = reinterpret_cast<uint4*>(to.row(i));
        for (auto piece = lane() % kTeam; piece < from.stride / kPieceCols; piece += kTeam) {
          target[piece] = source[piece];
        }
        if (lane() % kTeam == 0) to.bias[i] = from.bias[order[i]];
      });
  for_each(context.queue(), "reorder_norms", data.shape.rows,
           [order, old_norms = data.norms.data(), new_norms = norms.data(),
            old_rows = data.source_rows.data(),
            new_rows = source_rows.data()] __device__(std::size_t i) {
             new_norms[i] = old_norms[order[i]];
             new_rows[i] = old_rows[order[i]];
           });
  data.reduced = std::move(reduced);
  data.norms = std::move(norms);
  data.source_rows = std::move(source_rows);
}

Buffer<Row> count_up(Context& context, std::size_t count) {
  Buffer<Row> numbers(context, count);
  for_each(context.queue(), "count_up", count,
           [out = numbers.data()] __device__(std::size_t i) { out[i] = i; });
  return numbers;
}

}  // namespace warpknn::cuda
