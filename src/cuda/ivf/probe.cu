#include "cuda/ivf/probe.cuh"

#include <algorithm>

#include "cuda/runtime/launch.cuh"

namespace warpknn::cuda {

TaskList visit_ivf_lists(const IvfLists& ivf_lists, const std::vector<Row>& starts) {
  const std::vector<Row>& rows = ivf_lists.assignments.starts;
  TaskList work;
  for (std::size_t ivf_list = 0; ivf_list + 1 < rows.size(); ++ivf_list)
    work.add_product({starts[ivf_list], starts[ivf_list + 1]},
                     {rows[ivf_list], rows[ivf_list + 1]});
  // If tasks are few, start the longest first, so that the device does not wait for one at the end.
  if (work.tasks.size() < 4 * rows.size()) {
    std::stable_sort(work.tasks.begin(), work.tasks.end(),
                     [](const BlockTask& a, const BlockTask& b) { return a.tiles > b.tiles; });
  }
  return work;
}

void probe(Context& context, const ScanState& state, Range ranks) {
  const Dataset& queries = state.sides.queries;
  const auto count = static_cast<Row>(queries.shape.rows);
  const Buffer<Row> probing_queries(context, std::size_t{ranks.size()} * count);
  for_each(context.queue(), "list_probes", probing_queries.size(),
           [count, out = probing_queries.data()] __device__(std::size_t i) {
             out[i] = static_cast<Row>(i) % count;
           });
  const Groups visits = group_by_label(
      context, probing_queries, state.assignments.nearest.data() + std::size_t{ranks.begin} * count,
      state.ivf_lists.radii.size());
  const auto locks = zeros<std::uint32_t>(context, ranks.size() > 1 ? count : 0);
  Scan job{queries.reduced.view(), state.sides.allowed, visits.rows.data(), state.lists};
  job.slot_lists = visits.rows.data();
  job.locks = locks.data();
  scan(context, job, visit_ivf_lists(state.ivf_lists, visits.starts.to_host()));
}

}  // namespace warpknn::cuda
