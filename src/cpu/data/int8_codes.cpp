#include "cpu/data/int8_codes.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <vector>

#include "core/knn/recall.h"
#include "cpu/base/parallel.h"
#include "cpu/knn/rerank.h"
#include "cpu/tuning.h"

namespace warpknn::cpu {
namespace {

/// A row with no larger value is coded as zero, which keeps products of steps from underflowing.
constexpr float kLeastCoded = 0x1p-40F;

/// Writes a mapped row's reduced row to `out`, padded with zeros. Returns its largest magnitude.
float reduce_row(const Dataset& data, const double* mapped, Buffer<float>& out) {
  const std::size_t length = CodeTable::stride_for(data.cols());
  float* const values = out.reserve(length);
  std::fill(values + data.cols(), values + length, 0.0F);
  return data.kernels().reduce_query(data.reduction(), mapped, {values, data.cols()});
}

/// Bounds the distance of a coded row from the row before any rounding.
double residual_of(const Dataset& data, CodeScale scale) {
  const double error = scale.step > 0 ? 0.51 * scale.step : kLeastCoded;
  const double moved = error * std::sqrt(static_cast<double>(data.cols()));
  return moved + data.errors().residual(std::sqrt(scale.squared) + moved);
}

/// How much the distances to the nearest of a row's edges differ, in reduced units.
double spread_of_edges(const Dataset& data, const double* mapped, Rows edges) {
  DistanceComputer computer(data);
  const double* const found = computer.squared(mapped, edges);
  std::vector<double> squared(found, found + edges.size());
  std::sort(squared.begin(), squared.end());
  const double last = squared[std::min(squared.size(), kJudgedEdges) - 1];
  return (std::sqrt(last) - std::sqrt(squared[0])) * data.scaling().scale;
}

}  // namespace

bool is_too_coarse(double step, std::size_t cols, double spread) {
  // Rounding moves a row by about step / sqrt(12) along any direction. With many columns the
  // length of the whole move matters too.
  const double noise = step * std::sqrt(std::max(static_cast<double>(cols) / 256, 1.0) / 12);
  return !(noise <= kToleratedNoise * spread);
}

bool Codes::can_rank(const Dataset& data, ListView<const Row> edges, Workers& workers) {
  const std::vector<Row> sample = draw_sample(kJudgedRows, data.rows(), 0);
  std::atomic<std::size_t> coarse{0};
  const Pieces pieces(sample.size(), rows_per_item(edges.width * data.cols()));
  for_each_row(workers, pieces, [&](Row i, Worker) {
    std::vector<Row> others(edges[sample[i]], edges[sample[i] + 1]);
    others.erase(std::remove(others.begin(), others.end(), sample[i]), others.end());
    if (others.size() < 2) return;
    Buffer<double> scratch;
    const double* const mapped = data.mapped(sample[i], scratch);
    QueryCoder coder(data);
    if (!coder.encode(mapped) ||
        is_too_coarse(coder.row_step(), data.cols(), spread_of_edges(data, mapped, others))) {
      ++coarse;
    }
  });
  return 2 * coarse < sample.size();
}

Codes::Codes(const Dataset& data, Workers& workers)
    : bytes_(data.rows() * CodeTable::stride_for(data.cols())),
      table_{bytes_.data(), CodeTable::stride_for(data.cols())} {
  struct Scratch {
    Buffer<double> mapped;
    Buffer<float> reduced;
    double largest_residual = 0;
  };
  PerWorker<Scratch> scratch(workers);
  for_each_row(workers, {data.rows(), rows_per_item(table_.stride)}, [&](Row row, Worker worker) {
    Scratch& own = scratch[worker];
    const float largest = reduce_row(data, data.mapped(row, own.mapped), own.reduced);
    std::int8_t* const out = &bytes_[row * table_.stride];
    const float step = largest > kLeastCoded ? largest / INT8_MAX : 0;
    const CodeScale scale = data.kernels().code_row({own.reduced.data(), table_.stride}, step, out);
    std::memcpy(out + table_.stride - sizeof scale, &scale, sizeof scale);
    own.largest_residual = std::max(own.largest_residual, residual_of(data, scale));
  });
  scratch.for_each([&](const Scratch& own) {
    errors_.largest_residual = std::max(errors_.largest_residual, own.largest_residual);
  });
  // No value of a row is larger than its norm.
  const double root = std::sqrt(static_cast<double>(data.cols()));
  errors_.relative = 0.52 * root / INT8_MAX;
  errors_.absolute = 2 * kLeastCoded * root + data.errors().absolute;
  errors_.accumulation = static_cast<double>(ceil_div(data.cols(), kCodeChunk) + 16) * 0x1p-23;
}

bool QueryCoder::encode(const double* mapped) {
  const float largest = reduce_row(*data_, mapped, reduced_);
  if (largest <= kLeastCoded || largest >= kGreatestReduced) return false;
  scale_ =
      data_->kernels().code_query(reduced_, largest / INT16_MAX, values_.reserve(reduced_.size()));
  return true;
}

RowNorm QueryCoder::norm() const {
  return {scale_.squared, static_cast<float>(residual_of(*data_, scale_))};
}

float QueryCoder::row_step() const { return scale_.step * (float{INT16_MAX} / INT8_MAX); }

}  // namespace warpknn::cpu
