#include "cuda/ivf/probe.cuh"

#include <algorithm>

#include "cuda/runtime/launch.cuh"

namespace warpknn::cuda {

TaskList visit_cells(const Cells& cells, const std::vector<Row>& starts) {
  const std::vector<Row>& rows = cells.homes.starts;
  TaskList work;
  for (std::size_t cell = 0; cell + 1 < rows.size(); ++cell)
    work.add_product({starts[cell], starts[cell + 1]}, {rows[cell], rows[cell + 1]});
  // With few tasks for each multiprocessor, a long one must not come last.
  if (work.tasks.size() < 4 * rows.size()) {
    std::stable_sort(work.tasks.begin(), work.tasks.end(),
                     [](const BlockTask& a, const BlockTask& b) { return a.tiles > b.tiles; });
  }
  return work;
}

void probe(Context& context, const Visit& visit, Range ranks) {
  const Dataset& queries = visit.sides.queries;
  const auto count = static_cast<Row>(queries.shape.rows);
  const Buffer<Row> visitors(context, std::size_t{ranks.size()} * count);
  for_each(context.queue(), "name_visitors", visitors.size(),
           [count, out = visitors.data()] __device__(std::size_t i) {
             out[i] = static_cast<Row>(i) % count;
           });
  const Groups visits = group_by_cell(context, visitors,
                                      visit.homes.nearest.data() + std::size_t{ranks.begin} * count,
                                      visit.cells.radii.size());
  const auto locks = zeros<std::uint32_t>(context, ranks.size() > 1 ? count : 0);
  Scan job{queries.filter.view(), visit.sides.allowed, visits.rows.data(), visit.lists};
  job.slot_lists = visits.rows.data();
  job.locks = locks.data();
  scan(context, job, visit_cells(visit.cells, visits.starts.to_host()));
}

}  // namespace warpknn::cuda
