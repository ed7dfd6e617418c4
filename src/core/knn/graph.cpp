#include "core/knn/graph.h"

#include <algorithm>
#include <utility>

#include "core/base/errors.h"
#include "core/base/prefault.h"
#include "core/batched/graph.h"
#include "core/batched/scan.h"
#include "core/data/deduplicate.h"
#include "core/ivf/kmeans.h"
#include "core/knn/exact.h"
#include "core/knn/nn_descent.h"
#include "core/knn/recall.h"
#include "core/metric/underflow.h"
#include "core/verbs/mips_graph.h"

namespace warpknn {
namespace {

bool starts_exact(const GraphCall& call, std::size_t ivf_lists, const DeviceTraits& traits) {
  if (call.request.method != Method::automatic) return call.request.method == Method::exact;
  const Shape shape = call.source.shape();
  const auto rows = static_cast<double>(shape.rows);
  const double samples = rows * (kTuningRows + kValidationRows);
  return rows * rows < kExactPremium * (samples + descent_pairs(shape, ivf_lists, traits));
}

GraphReport answer_rows(GraphEngine& engine, const GraphCall& call, const DeviceTraits& traits) {
  const Shape shape = call.source.shape();
  const std::size_t others = call.output.others();
  KmeansParams kmeans = plan_kmeans(shape.rows, others, traits, call.request.seed);
  const bool exact = starts_exact(call, kmeans.ivf_lists, traits);
  if (exact) kmeans.probes = std::min(kSeedProbes, kmeans.ivf_lists);

  Progress& progress = call.workers.progress();
  progress.enter("clustering");
  const std::vector<Row> starts = engine.cluster(kmeans);
  Problem problem{engine, progress, traits, shape, others, kmeans.probes, {starts, starts, {}}};
  problem.norm = norm_of(call.request.metric);

  std::optional<GraphReport> report;
  if (exact) {
    seed_thresholds(problem);
  } else {
    report = solve_by_descent(engine, problem, call.request);
  }
  if (!report) {
    progress.enter("scanning");
    const Fallbacks fallbacks = solve_exactly(problem, problem.all_rows());
    report.emplace();
    report->rescanned_rows = fallbacks.rescanned;
    report->brute_force_rows = fallbacks.brute_force;
  }
  report->ivf_lists = kmeans.ivf_lists;
  return *report;
}

GraphCall as_exact(GraphCall call) {
  call.request.method = Method::exact;
  return call;
}

GraphReport solve(Backend& backend, const GraphCall& call, SampleStatistics seen) {
  if (!fits_whole(backend, call, false)) {
    const MemoryPlan memory(backend);
    // The sample may have missed a value that needs a double.
    if (seen.fits_float && fits_whole(backend, call, true))
      scan_statistics(call.source, seen, call.workers);
    if (!fits_whole(backend, call, seen.fits_float)) {
      memory.require_all_memory(
          memory.bytes(graph_workload(call, seen.fits_float), call.source.shape().rows));
      try {
        return batched_graph(backend, call, seen);
      } catch (const MemoryError&) {
        // Exact search has the shortest lists, so it may fit where no other route does.
        if (call.request.method != Method::automatic) throw;
        return solve(backend, as_exact(call), std::move(seen));
      }
    }
  }
  const auto engine = backend.load(GraphJob{call.source, seen, call.output, call.workers});
  GraphReport report;
  if (call.output.others() > 0) {
    std::optional<Pretouch> pretouch;
    if (backend.traits().leaves_host_idle)
      pretouch.emplace(call.output, call.source.shape().rows, call.workers.size());
    report = answer_rows(*engine, call, backend.traits().in_norm(norm_of(seen.metric)));
  }
  call.workers.progress().enter("writing the result");
  engine->finish();
  mend_graph(call, engine->scaling());
  return report;
}

GraphReport solve_without_copies(Backend& backend, const GraphCall& call,
                                 const SampleStatistics& seen) {
  const WithoutCopies copies(call.source, call.output, call.workers);
  const Source& distinct = copies.source();
  if (distinct.shape().rows == call.source.shape().rows) return solve(backend, call, seen);
  GraphReport report;
  try {
    // A sample that is mostly copies would put the centre on them.
    report = solve(backend, {distinct, call.request, call.output, call.workers},
                   sample_statistics(distinct, call.request.metric, call.workers));
  } catch (const InputError&) {
    // Meet the bad value again in the whole source, so that the message has the user's rows.
    return solve(backend, call, seen);
  }
  copies.expand(call.workers.progress());
  const double searched =
      static_cast<double>(distinct.shape().rows) / static_cast<double>(call.source.shape().rows);
  if (report.recall < 1)
    report.recall = std::min(1 - searched * (1 - report.recall), kBestSampledRecall);
  return report;
}

}  // namespace

Workload graph_workload(const GraphCall& call, bool single) {
  const std::size_t cols = call.source.shape().cols;
  const auto nonzeros = mean_nonzeros(call.source);
  if (call.request.method == Method::exact)
    return {Role::exact_graph, cols, single, call.output.k, nonzeros};
  return {Role::descent, cols, single, longest_list(call.request.descent, call.output.others()),
          nonzeros};
}

bool fits_whole(const Backend& backend, const GraphCall& call, bool single) {
  const MemoryPlan memory(backend);
  return memory.fits(memory.bytes(graph_workload(call, single), call.source.shape().rows));
}

void mend_graph(const GraphCall& call, const Scaling& scaling) {
  mend_underflow({{call.source, call.source, scaling.metric},
                  nullptr,
                  call.output.without_self(call.source.shape().rows),
                  call.workers,
                  true},
                 scaling);
}

GraphReport build_graph(Backend& backend, const GraphCall& given) {
  const bool is_exact = given.request.method == Method::automatic &&
                        !is_worth_approximating(given.source.shape().cols, given.request.recall);
  const GraphCall call = is_exact ? as_exact(given) : given;
  if (call.request.metric == Metric::inner_product) return product_graph(backend, call);
  call.workers.progress().enter("loading");
  const SampleStatistics seen = sample_statistics(call.source, call.request.metric, call.workers);
  return seen.has_copies ? solve_without_copies(backend, call, seen) : solve(backend, call, seen);
}

}  // namespace warpknn
