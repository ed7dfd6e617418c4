#include "core/verbs/knn_graph.h"

#include <utility>

#include "core/backend/memory.h"
#include "core/base/errors.h"
#include "core/batched/graph.h"
#include "core/knn/exact.h"
#include "core/verbs/mips_graph.h"
#include "core/verbs/separated_graph.h"
#include "core/verbs/two_valued.h"

namespace warpknn {
namespace {

GraphCall as_exact(GraphCall call) {
  call.request.method = Method::exact;
  return call;
}

GraphReport graph_of_any_size(Backend& backend, const GraphCall& call, SampleStatistics stats) {
  const auto in_memory = [&] {
    const std::optional<GraphReport> separated = separated_graph(backend, call, stats, false);
    return separated ? *separated : graph_in_memory(backend, call, stats);
  };
  if (fits_whole(backend, call, ValueType::float64)) return in_memory();
  const std::size_t neighbours = call.source.shape().rows * call.output.others();
  if (call.request.method != Method::descent &&
      backend.prefers_exact_index({call.source, stats.metric, neighbours, call.workers})) {
    return graph_in_memory(backend, as_exact(call), stats);
  }
  const MemoryPlan memory(backend);
  // The rows may fit as floats, but the sample may have missed a value that needs a double.
  if (fits_whole(backend, call, stats.type)) scan_statistics(call.source, stats, call.workers);
  if (fits_whole(backend, call, stats.type))
    return backend.traits().separates_every_job ? in_memory()
                                                : graph_in_memory(backend, call, stats);

  memory.require_all_memory(
      memory.bytes(graph_workload(call, stats.type), call.source.shape().rows));
  try {
    const std::optional<GraphReport> separated = separated_graph(backend, call, stats, true);
    return separated ? *separated : batched_graph(backend, call, stats);
  } catch (const MemoryError&) {
    // Exact search has the shortest candidate lists, so it may fit where nothing else does.
    if (call.request.method != Method::automatic) throw;
    return graph_of_any_size(backend, as_exact(call), std::move(stats));
  }
}

}  // namespace

GraphReport build_graph(Backend& backend, const GraphCall& given) {
  const GraphRequest& request = given.request;
  const bool is_exact =
      request.method == Method::automatic &&
      !is_worth_approximating(given.source.shape().cols, request.metric, request.recall);
  const GraphCall call = is_exact ? as_exact(given) : given;
  if (call.request.metric == Metric::inner_product) return product_graph(backend, call);
  if (const std::optional<GraphReport> report = two_valued_graph(backend, call)) return *report;
  return with_copies_set_aside(call, [&](const GraphCall& distinct, const SampleStatistics& stats) {
    return graph_of_any_size(backend, distinct, stats);
  });
}

}  // namespace warpknn
