#include "cuda/exact_index/inverted_index.cuh"

#include <algorithm>
#include <cub/device/device_radix_sort.cuh>
#include <utility>

#include "cuda/exact_index/overlap_bound.cuh"
#include "cuda/knn/answers.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/warp/lanes.cuh"

namespace warpknn::cuda {
namespace {

/// Queries are loaded about this many bytes at a time. The host takes half as much again.
constexpr std::size_t kQuerySliceBytes = std::size_t{64} << 20;
/// A value of a query, with its column and its cursor.
constexpr double kQueryValueBytes = 20;

/// Writes the rows and their sizes in order of (size, row). Returns the most values that any row
/// stores.
std::uint32_t order_by_size(Context& context, const SparseRows& rows, Metric metric,
                            Row* source_rows, double* sizes) {
  const auto count = static_cast<Row>(rows.rows());
  const Buffer<Row> numbers = count_up(context, count);
  const Buffer<double> unsorted(context, count);
  const Buffer<std::uint32_t> longest = zeros<std::uint32_t>(context, 1);
  for_each(context.queue(), "size_sparse_rows", count,
           [metric, view = rows.view(), out = unsorted.data(),
            most = longest.data()] __device__(std::size_t row) {
             out[row] = view[row].size(metric);
             atomicMax(most, view[row].count);
           });
  with_scratch(context, "sort rows by size", [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, unsorted.data(), sizes, numbers.data(),
                                           source_rows, count, 0, 64, context.queue().stream);
  });
  return longest.to_host()[0];
}

/// Each column of the rows as a row, whose places are positions.
SparseRows transpose(Context& context, const InvertedView& index, std::size_t count) {
  Coordinates entries{{context, count}, {context, count}};
  for_each<kWarp>(context.queue(), "transpose_sparse_rows", index.row_count,
                  [index, indexes = entries.indexes.data(),
                   values = entries.values.data()] __device__(std::size_t position) {
                    const Row number = index.source_rows[position];
                    const SparseRow row = index.rows[number];
                    const std::size_t first = index.rows.starts[number];
                    for (std::uint32_t i = lane(); i < row.count; i += kWarp) {
                      indexes[first + i] = std::size_t{row.places[i]} * index.row_count + position;
                      values[first + i] = row.values[i];
                    }
                  });
  return compress(context, std::move(entries), {index.scaling.cols, index.row_count});
}

Buffer<Posting> make_postings(Context& context, const InvertedView& index,
                              const SparseRows& columns) {
  Buffer<Posting> postings(context, columns.values.size());
  for_each(context.queue(), "make_postings", postings.size(),
           [norm = index.scaling.norm(), sizes = index.sizes, from = columns.view(),
            out = postings.data()] __device__(std::size_t i) {
             out[i] = {from.places[i], posting_code(norm, from.values[i], sizes[from.places[i]])};
           });
  return postings;
}

Buffer<float> find_common_shares(Context& context, const InvertedView& index) {
  Buffer<float> shares(context, index.row_count);
  for_each(context.queue(), "find_common_shares", shares.size(),
           [index, out = shares.data()] __device__(std::size_t position) {
             const SparseRow row = index.rows[index.source_rows[position]];
             double size = 0;
             for (std::uint32_t i = 0; i < row.count; ++i) {
               if (is_common_column(index.posting_count(row.places[i]), index.row_count))
                 size += row.values[i] * row.values[i];
             }
             const double whole = padded_length(Norm::l2, index.sizes[position]);
             out[position] = __double2float_ru(sqrt(size) / whole * (1 + sum_rounding(row.count)));
           });
  return shares;
}

}  // namespace

InvertedIndex::InvertedIndex(const Settings& settings, const SparseInput& input, Workers& workers)
    : settings_(settings), context_(settings) {
  workers.progress().enter("indexing rows");
  rows_ = load_sparse_rows(context_, input, workers);
  source_rows_ = Buffer<Row>(context_, rows_.rows());
  sizes_ = Buffer<double>(context_, rows_.rows());
  view_.scaling = input.scaling;
  view_.rows = rows_.view();
  view_.row_count = static_cast<Row>(rows_.rows());
  view_.longest =
      order_by_size(context_, rows_, input.scaling.metric, source_rows_.data(), sizes_.data());
  view_.source_rows = source_rows_.data();
  view_.sizes = sizes_.data();
  workers.progress().update(0.5);

  SparseRows columns = transpose(context_, view_, input.values);
  postings_ = make_postings(context_, view_, columns);
  column_starts_ = std::move(columns.starts);
  view_.postings = postings_.data();
  view_.column_starts = column_starts_.data();
  columns = {};
  if (input.scaling.norm() == Norm::l2) {
    common_shares_ = find_common_shares(context_, view_);
    view_.common_shares = common_shares_.data();
  }
  context_.retire();
}

void InvertedIndex::write_graph(const GraphOutput& output, Workers& workers) const {
  workers.progress().enter("searching");
  Context context(settings_);
  context.set_progress(&workers.progress());
  const Buffer<Neighbour> entries(context, rows_.rows() * output.others());
  const Lists<Neighbour> answers{entries.data(), static_cast<std::uint32_t>(output.others())};
  search_postings(context, view_, {rows_, nullptr, answers});
  workers.progress().enter("writing the result");
  download_answers(context, workers, answers, rows_.rows(), output);
}

void InvertedIndex::write_answers(const QueryJob& job, double values) const {
  job.workers.progress().enter("searching");
  Context context(settings_);
  context.set_progress(&job.workers.progress());
  const std::size_t count = job.queries.shape().rows;
  const Buffer<std::uint8_t> allowed(context, job.allowed,
                                     job.allowed != nullptr ? rows_.rows() : 0);
  const Buffer<Neighbour> entries(context, count * job.output.k);
  const Lists<Neighbour> answers{entries.data(), static_cast<std::uint32_t>(job.output.k)};
  // A query's own entries on the host take as much as a few values do.
  const double slice = static_cast<double>(context.scratch_share(kQuerySliceBytes)) /
                       (kQueryValueBytes * (values + 3));
  context.in_slices(count, slice, [&](Range some) {
    const SparseRows queries = load_sparse_queries(context, job.queries, some, job.workers);
    search_postings(context, view_,
                    {queries, allowed.data(), {answers[some.begin], answers.width}});
  });
  download_answers(context, job.workers, answers, count, job.output);
}

}  // namespace warpknn::cuda
