#include "core/verbs/searcher.h"

#include <algorithm>

#include "core/base/errors.h"
#include "core/base/loops.h"
#include "core/batched/scan.h"
#include "core/data/rows.h"
#include "core/ivf/kmeans.h"
#include "core/knn/outliers.h"
#include "core/metric/underflow.h"
#include "core/search/calibrate.h"
#include "core/search/mips_search.h"
#include "core/search/planner.h"

namespace warpknn {
namespace {

/// Rows that are far from `centre` and from one another. Such rows have the largest inner product
/// with most queries, but few paths lead to them, so every beam search starts from them too.
std::vector<Row> extreme_rows(const Source& rows, const std::vector<double>& centre,
                              Workers& workers) {
  constexpr std::size_t kCount = 64;
  const Shape shape = rows.shape();
  const auto distance = [&](const double* x, const double* y) {
    return reference_distance(x, y, shape.cols, Metric::euclidean);
  };
  std::vector<double> distances(shape.rows);
  for_each_row(rows, workers, [&](std::size_t row, const double* values) {
    distances[row] = distance(values, centre.data());
  });
  const std::size_t wanted = std::clamp<std::size_t>((1 << 18) / shape.cols, kCount, 32 * kCount);
  std::vector<Row> far = farthest_of(wanted, shape.rows, [&](Row row) { return distances[row]; });
  if (far.size() <= kCount) return far;

  // One tight cluster could take every place, so each next row is the farthest from those chosen.
  std::vector<double> values(far.size() * shape.cols);
  gather_rows(rows, far, values.data(), workers);
  std::vector<double> gaps(far.size());
  std::transform(far.begin(), far.end(), gaps.begin(), [&](Row row) { return distances[row]; });
  std::vector<Row> chosen;
  while (chosen.size() < kCount) {
    const std::size_t next = std::max_element(gaps.begin(), gaps.end()) - gaps.begin();
    chosen.push_back(far[next]);
    for (std::size_t i = 0; i < far.size(); ++i)
      gaps[i] = std::min(gaps[i], distance(&values[i * shape.cols], &values[next * shape.cols]));
  }
  return chosen;
}

}  // namespace

Searcher::Searcher(Backend& backend, const Index& index, Workers& workers) try
    : live_(live_index(index, workers)),
      index_(live_.index),
      geometry_(index_.rows, index.metric, workers, UnevenNorms::allow) {
  load(backend, true, workers);
  if (is_loaded() && index_.calibration.figures.empty()) calibrate(workers);
} catch (const InputError&) {
  throw FormatError("Its rows hold a value that cannot be searched.");
}

Searcher::Searcher(Backend& backend, const OneOff& job, Workers& workers)
    : geometry_(job.data, job.metric, workers) {
  load(backend, job.queries >= kLeastBatch, workers);
}

void Searcher::load(Backend& backend, bool with_ivf_lists, Workers& workers) {
  workers.progress().enter("loading");
  const Source& source = geometry_.source();
  const std::size_t rows = source.shape().rows;
  device_ = backend.name();
  traits_ = backend.traits().in_norm(norm_of(geometry_.metric()));
  backend_ = backend.clone();
  if (rows == 0) {
    // Queries are still checked, which takes a scaling.
    scaling_ = {geometry_.metric(), static_cast<std::uint32_t>(source.shape().cols)};
    return;
  }
  if (with_ivf_lists) {
    kmeans_ = plan_kmeans(rows, 1, traits_, index_.seed);
    kmeans_.probes = std::min<std::size_t>(64, kmeans_.ivf_lists);
  }
  seen_ = sample_statistics(source, geometry_.metric(), workers);

  const MemoryPlan memory(backend);
  const auto bytes = [&](bool single) {
    const Workload workload{with_ivf_lists ? Role::index : Role::block, source.shape().cols, single,
                            index_.graph.edges.width, mean_nonzeros(source)};
    return memory.bytes(workload, rows);
  };
  // Loaded rows must leave room for two chunks of queries at a time.
  const std::size_t room = memory.room(2) / 4 * 3;
  if (bytes(false) > room) scaling_ = scan_statistics(source, seen_, workers);
  bytes_ = bytes(seen_.fits_float);
  if (bytes_ > room) return memory.require_all_memory(bytes_);
  if (geometry_.mips_rows() && index_.graph.edges.entries != nullptr) {
    for (const Row row : extreme_rows(index_.rows, seen_.centre, workers))
      index_.graph.entries.push_back(row);
  }
  device_index_ = backend.load(DeviceIndexJob{source, seen_, kmeans_, index_.graph, workers});
  scaling_ = device_index_->scaling();
}

bool Searcher::must_batch(const QueryJob& job, SearchMethod method) const {
  const Shape shape = job.queries.shape();
  const std::size_t bytes =
      shape.rows * backend_->row_bytes({Role::queries, shape.cols, false, job.output.k});
  // A beam search never holds many queries at once, and a few fit without asking the device.
  constexpr std::size_t kFewBytes = std::size_t{1} << 20;
  if (method == SearchMethod::cagra || bytes <= kFewBytes) return false;
  const MemoryPlan memory(*backend_);
  const bool swells = job.queries.is_sparse() && !keeps_zeros(scaling_.metric);
  return !memory.fits(bytes) || (memory.is_host() && swells && bytes > kHostQueryBytes);
}

SearchReport Searcher::batched_scan(const QueryJob& job, SearchMethod method) const {
  if (method == SearchMethod::cagra) MemoryPlan(*backend_).refuse(bytes_, 1);
  const Shape shape = job.queries.shape();
  BatchedScan batched_scan(*backend_, {job.output.k, shape.cols}, job.workers,
                           shape.rows * job.output.k * sizeof(Neighbour));
  job.workers.progress().enter("scanning");
  Nearest nearest({shape.rows, job.output.k}, job.workers);
  const std::vector<Row> numbers = count_up(shape.rows);
  if (is_loaded()) {
    batched_scan.scan(targets(), {job.queries, numbers, nearest, job.allowed});
  } else {
    const Source& source = geometry_.source();
    batched_scan.scan(source, seen_, count_up(source.shape().rows),
                      {job.queries, numbers, nearest, job.allowed});
  }
  nearest.write(job.output, job.workers);
  SearchReport report;
  report.streamed = true;
  return report;
}

Targets Searcher::targets() const {
  const Shape shape = geometry_.source().shape();
  // A transformed distance is mostly the sphere's radius, so only rounding may be forgiven in it.
  const double rounding = static_cast<double>(shape.cols + 16) * 0x1p-52;
  return {*device_index_, traits_, shape, kmeans_,
          geometry_.mips_rows() ? 1 + rounding : kHitFactor};
}

QueryForm Searcher::query_form() const {
  QueryForm form{scaling_, std::nullopt};
  if (geometry_.mips_rows()) form.mips_radius = geometry_.mips_rows()->radius();
  return form;
}

SearchReport Searcher::answer(const Source& source, const QueryJob& job,
                              const SearchRequest& request, std::size_t passing) const {
  const double share =
      static_cast<double>(passing) / static_cast<double>(geometry_.source().shape().rows);
  const std::size_t cols = source.shape().cols;
  const auto route = [&](const QueryJob& part, const SearchRequest& asked) {
    if (!is_loaded()) return batched_scan(part, asked.method);
    const SearchCase given{targets(), index_, asked, share, cols};
    return must_batch(part, asked.method) && !would_use_graph(given, part)
               ? batched_scan(part, asked.method)
               : run_cheapest(given, part);
  };
  const ReferenceSearch plain{geometry_.pairs_with(source), job.allowed, job.output, job.workers};
  if (!geometry_.mips_rows()) {
    const SearchReport report = route(job, request);
    refuse_underflow(plain, scaling_);
    return report;
  }
  const auto propose = [&](const Source& some, const SearchRequest& asked, GraphOutput output) {
    return route({Queries(some, query_form()), job.allowed, output, job.workers}, asked);
  };
  const bool uses_graph =
      is_loaded() && would_use_graph({targets(), index_, request, share, cols}, job);
  return search_products({*geometry_.mips_rows(), plain, passing, uses_graph, propose}, request);
}

SearchReport Searcher::search(const SearchCall& call) const {
  const std::size_t rows = geometry_.source().shape().rows;
  std::vector<std::uint8_t> allowed;
  std::size_t passing = rows;
  if (call.request.filter != nullptr) {
    allowed.assign(call.request.filter, call.request.filter + rows);
    std::transform(live_.numbers.begin(), live_.numbers.end(), allowed.begin(),
                   [&](Row row) { return call.request.filter[row]; });
    passing = std::count(allowed.begin(), allowed.end(), 1);
  }

  const SparseByRow by_row(call.queries, call.workers);
  const Queries queries(by_row.source(), query_form());
  QueryJob job{queries, allowed.empty() ? nullptr : allowed.data(), call.output, call.workers};
  job.output.k = std::min(call.output.k, passing);
  SearchReport report;
  call.workers.progress().enter("reading queries");
  try {
    if (job.output.k == 0 || queries.shape().rows == 0) {
      read_all(queries, call.workers);
    } else {
      report = answer(by_row.source(), job, call.request, passing);
    }
  } catch (const Queries::Invalid& invalid) {
    queries.reject(invalid, call.workers);
  }
  live_.restore_answers(job.output.idx, job.output.k * queries.shape().rows, call.workers);
  report.columns = job.output.k;
  return report;
}

void Searcher::calibrate(Workers& workers) {
  index_.calibration = calibrate_beams(
      {targets(), index_.rows, index_.metric, query_form(), index_.graph.edges.width, workers});
}

}  // namespace warpknn
