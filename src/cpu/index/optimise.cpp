#include "cpu/index/optimise.h"

#include <algorithm>

#include "core/index/optimise.h"

namespace warpknn::cpu {
namespace {

void prune_lists(const ScanState& state, Graph graph) {
  const std::size_t width = state.lists.width();
  const Buffer<Row> ranked(graph.rows * width);
  const Buffer<Row> counts(graph.rows);
  for_each_row(state.workers, {graph.rows, rows_per_item(width)}, [&](Row row, Worker) {
    Row count = 0;
    for (const Candidate entry : state.lists[row]) {
      if (entry.exists()) ranked[row * width + count++] = entry.position();
    }
    counts[row] = count;
  });
  const auto ranking_of = [&](Row row) { return Ranking{&ranked[row * width], counts[row]}; };
  prune_edges(graph, first_rows(graph.rows), ranking_of, state.workers);
}

}  // namespace

std::vector<Row> optimise_graph(const ScanState& state, ListView<Row> edges) {
  const Buffer<Row> by_position(state.data.rows() * edges.width);
  const Graph graph = {{by_position.data(), edges.width}, state.data.rows()};
  prune_lists(state, graph);
  add_reverse_edges(graph, 0, state.workers);
  std::vector<Row> entries = repair(graph, state.workers.progress());

  const auto source_row = [&](Row position) { return state.data.source_row(position); };
  for_each_row(state.workers, {graph.rows, rows_per_item(edges.width)}, [&](Row row, Worker) {
    std::transform(graph.edges[row], graph.edges[row + 1], edges[source_row(row)], source_row);
  });
  std::transform(entries.begin(), entries.end(), entries.begin(), source_row);
  return entries;
}

}  // namespace warpknn::cpu
