#include "core/verbs/index_build.h"

#include <algorithm>
#include <utility>

#include "core/backend/memory.h"
#include "core/base/errors.h"
#include "core/base/loops.h"
#include "core/base/owned_result.h"
#include "core/data/copies.h"
#include "core/data/subset.h"
#include "core/index/live_index.h"
#include "core/index/optimise.h"
#include "core/index/updates.h"
#include "core/ivf/kmeans.h"
#include "core/knn/ball_cover.h"
#include "core/knn/nn_descent.h"
#include "core/search/planner.h"
#include "core/verbs/knn_graph.h"

namespace warpknn {
namespace {

/// Descent is tuned by the recall of this many neighbours. Pruning keeps mostly near ones, and
/// forgives a list's far end.
constexpr std::size_t kTunedNeighbours = 16;
constexpr std::size_t kMostRounds = 10;
/// The recall of the lists of added rows, and of batched ones.
constexpr double kAddedRecall = 0.95;
/// Among rows that are this many times nearer than close, NN-descent finds hardly better edges than
/// chance. Until then it is quicker than separation, which takes up to three times as long.
constexpr double kUnrankedNearer = 32;

/// The rows of each answer in turn.
Buffer<Row> rankings(const OwnedResult& found, Workers& workers) {
  const Shape shape = found.shape();
  Buffer<Row> rows(shape.rows * shape.cols);
  for_each_index(shape.rows, workers, [&](std::size_t query) {
    for (std::size_t col = 0; col < shape.cols; ++col)
      rows[query * shape.cols + col] = found.at(query, col).row;
  });
  return rows;
}

/// For rows that do not fit on the device together, or that need separation: builds their graph as
/// knn_graph() would, and optimises it on the host.
std::vector<Row> build_edges_on_host(Backend& backend, const Index& index, const SearchSpace& space,
                                     Graph graph, Workers& workers) {
  const std::size_t width = std::min(index.intermediate_degree, graph.rows - 1);
  Buffer<Row> ranked;
  {
    OwnedResult found({graph.rows, width});
    build_graph(backend, {space.source(),
                          {space.metric(), Method::automatic, kAddedRecall, index.seed, {}},
                          found.output(),
                          workers});
    ranked = rankings(found, workers);
  }
  workers.progress().enter("linking");
  prune_edges(
      graph, {0, static_cast<Row>(graph.rows)},
      [&](Row row) {
        return Ranking{&ranked[row * width], width};
      },
      workers);
  add_reverse_edges(graph, 0, workers);
  return repair(graph, workers.progress());
}

/// Writes the search graph to `edges`, and returns its entries.
std::vector<Row> build_edges(Backend& backend, const Index& index, ListView<Row> edges,
                             Workers& workers) {
  workers.progress().enter("loading");
  const SearchSpace space(index.rows, index.metric, workers);
  const Shape shape = space.source().shape();
  const MemoryPlan memory(backend);
  const std::size_t bytes = memory.bytes(
      Workload::of(Role::index_build, space.source(), index.rows.type(), index.intermediate_degree),
      shape.rows);
  if (shape.rows > 1 && !memory.fits(bytes)) {
    memory.require_all_memory(bytes);
    return build_edges_on_host(backend, index, space, {edges, shape.rows}, workers);
  }
  const SampleStatistics stats = sample_statistics(space.source(), space.metric(), workers);
  CoverJob cover{space.source(), stats, least_close_rows(shape.rows), false, workers};
  cover.times_nearer = kUnrankedNearer;
  if (backend.traits().separates_every_job && may_need_balls(cover))
    return build_edges_on_host(backend, index, space, {edges, shape.rows}, workers);

  // Only the tuning sample is ever answered, so most of this memory is never touched.
  const std::size_t others =
      std::min({kTunedNeighbours, index.intermediate_degree, shape.rows - 1});
  const std::unique_ptr<int[]> idx(new int[shape.rows * others]);
  const std::unique_ptr<double[]> dist(new double[shape.rows * others]);
  const auto dataset = backend.load(
      GraphJob{space.source(), stats, {idx.get(), dist.get(), others, false}, workers});
  if (others == 0) {
    std::fill_n(edges.entries, edges.width, 0);
    return {0};
  }

  workers.progress().enter("clustering");
  const DeviceTraits traits = backend.traits();
  KmeansParams kmeans = plan_kmeans(shape.rows, index.intermediate_degree / 2, traits, index.seed);
  kmeans.probes = std::min<std::size_t>(kmeans.probes, 32);
  SortedRows sorted(*dataset, kmeans, workers.progress());
  sorted.shape = shape;
  sorted.traits = traits;
  sorted.others = others;

  GraphRequest request;
  request.method = Method::descent;
  request.seed = index.seed;
  request.descent.intermediate_degree = index.intermediate_degree;
  request.descent.max_iterations = kMostRounds;
  DescentScan& lists = settle_lists(sorted, request);
  workers.progress().enter("linking");
  return lists.optimise_graph(edges);
}

/// The same, with the surplus copies left out of the search for neighbours. Each of them then takes
/// the edges of the copy before it, and one to the copy after it.
std::vector<Row> build_edges_among_copies(Backend& backend, const Index& index, ListView<Row> edges,
                                          Workers& workers) {
  const LargeGroups copies(index.rows, workers);
  const std::size_t kept = index.intermediate_degree + 1;
  const std::vector<std::uint8_t> is_kept = copies.without_surplus(kept, nullptr);
  if (is_kept.empty()) return build_edges(backend, index, edges, workers);
  Index whole = index;
  for (Row row = 0; row < is_kept.size(); ++row) {
    if (is_kept[row] == 0) whole.removed.push_back(row);
  }
  Index part = index;
  part.rows = index.rows.subset(whole.live_numbers());
  const Buffer<Row> part_edges(whole.live_rows() * edges.width);
  try {
    build_edges(backend, part, {part_edges.data(), edges.width}, workers);
  } catch (const InputError&) {
    // Fail again on all the rows, so that the error names the row that the user knows.
    return build_edges(backend, index, edges, workers);
  }
  restore_numbers({{part_edges.data(), edges.width}, {}}, whole, edges, workers);
  for (const std::vector<Row>& group : copies.groups()) {
    for (std::size_t i = kept; i < group.size(); ++i) {
      std::copy_n(edges[group[i - 1]], edges.width, edges[group[i]]);
      edges[group[i - 1]][edges.width - 1] = group[i];
    }
  }
  return repair({edges, is_kept.size()}, workers.progress());
}

/// Writes the graph of an index that has no removed rows.
SearchGraph build_search_graph(Backend& backend, const Index& index, ListView<Row> edges,
                               Workers& workers) {
  const bool has_copies = sample_statistics(index.rows, index.metric, workers).has_copies;
  const auto build = has_copies ? build_edges_among_copies : build_edges;
  return {{edges.entries, edges.width}, build(backend, index, edges, workers)};
}

/// The same where some rows have been removed.
SearchGraph build_live_search_graph(Backend& backend, const Index& index, ListView<Row> edges,
                                    Workers& workers) {
  const std::vector<Row> numbers = index.live_numbers();
  Index live = index;
  live.rows = index.rows.subset(numbers);
  live.removed = {};
  const Buffer<Row> live_edges(index.live_rows() * edges.width);
  try {
    const SearchGraph graph =
        build_search_graph(backend, live, {live_edges.data(), edges.width}, workers);
    return restore_numbers(graph, index, edges, workers);
  } catch (const InputError& error) {
    if (error.bad.rows.empty()) throw;
    BadRows bad = error.bad;
    for (Row& row : bad.rows) row = numbers[row];
    throw InputError(std::move(bad), error.cause);
  }
}

/// The `width` nearest to each of the `added` rows, among old and new ones alike. The row itself is
/// usually one.
Buffer<Row> rank_new_rows(Backend& backend, const Index& index, Range added, std::size_t width,
                          Workers& workers) {
  const SearchSpace space(index.rows, index.metric, workers);
  const RowSubset queries(space.source(), count_up(added.size(), added.begin));
  OwnedResult found({added.size(), width});
  SearchRequest request;
  request.recall = kAddedRecall;
  Searcher(backend, {space.source(), space.metric(), added.size()}, workers)
      .search({queries, request, found.output(), workers});
  return rankings(found, workers);
}

/// Writes the graph of `longer`, whose first rows are those of `old`. Neither has removed rows.
SearchGraph connect_added(Backend& backend, const Index& old, const Index& longer, Row* edges,
                          Workers& workers) {
  const auto first_new = static_cast<Row>(old.rows.shape().rows);
  const auto rows = static_cast<Row>(longer.rows.shape().rows);
  const std::size_t width =
      std::min<std::size_t>({longer.intermediate_degree + 1, kMaxIntermediateDegree, rows});
  const Buffer<Row> ranked = rank_new_rows(backend, longer, {first_new, rows}, width, workers);

  workers.progress().enter("linking");
  const std::uint32_t degree = old.graph.edges.width;
  const Graph graph{{edges, degree}, rows};
  copy_in_parallel(old.graph.edges[0], std::size_t{first_new} * degree, edges, workers);
  const auto ranking_of = [&](Row row) {
    return row < first_new ? Ranking{old.graph.edges[row], degree}
                           : Ranking{&ranked[(row - first_new) * width], width};
  };
  prune_edges(graph, {first_new, rows}, ranking_of, workers);
  add_reverse_edges(graph, first_new, workers);
  return {{edges, degree}, repair(graph, workers.progress())};
}

/// The same where some of the old rows have been removed.
SearchGraph connect_added_to_live(Backend& backend, const Index& old, const Index& longer,
                                  Row* edges, Workers& workers) {
  // This only checks the rows' lengths, before the live ones are renumbered, so that an error names
  // the row that the user knows. Removed rows are blank, and cannot fail it.
  static_cast<void>(SearchSpace(longer.rows, longer.metric, workers));
  Index live = longer;
  live.rows = longer.rows.subset(longer.live_numbers());
  const std::uint32_t degree = old.graph.edges.width;
  const Buffer<Row> live_edges(longer.live_rows() * degree);
  const SearchGraph graph =
      connect_added(backend, live_index(old, workers).index, live, live_edges.data(), workers);
  return restore_numbers(graph, longer, {edges, degree}, workers);
}

/// An index that only a named beam search would need calibrated is stored without, which spares a
/// small one most of its build.
bool lacks_calibration(const Index& index) {
  return index.calibration.figures.empty() &&
         may_choose_graph({index.live_rows(), index.rows.shape().cols}, index.metric);
}

void load_and_calibrate(Backend& backend, BuiltIndex& built, const IndexCall& call) {
  Index& index = built.index;
  built.searcher = std::make_unique<Searcher>(backend, index, call.workers);
  if (!built.searcher->is_loaded()) built.searcher.reset();
  if (!lacks_calibration(index)) return;
  index.calibration = built.searcher
                          ? built.searcher->calibration(call.workers)
                          : Searcher(call.host, index, call.workers).calibration(call.workers);
}

}  // namespace

BuiltIndex build_index(Backend& backend, const IndexRequest& request, const IndexCall& call) {
  call.workers.progress().enter("storing rows");
  BuiltIndex built;
  Index& index = built.index;
  index.metric = request.metric;
  index.precision = request.precision;
  index.rows = store_rows(request.precision, call);
  index.intermediate_degree = request.intermediate_degree;
  index.seed = request.seed;
  index.removed = request.removed;

  const auto degree = static_cast<std::uint32_t>(request.degree);
  Row* edges = call.storage.edges(index.rows.shape().rows * degree);
  const auto build = index.removed.empty() ? build_search_graph : build_live_search_graph;
  index.graph = build(backend, index, {edges, degree}, call.workers);
  load_and_calibrate(backend, built, call);
  return built;
}

Index link_rows(Backend& backend, const Index& index, Row* edges, Workers& workers) {
  Index linked = index;
  linked.unlinked_rows = 0;
  const auto connect = index.removed.empty() ? connect_added : connect_added_to_live;
  linked.graph = connect(backend, index.linked(), linked, edges, workers);
  linked.count_changes(index.unlinked_rows);
  return linked;
}

BuiltIndex extend_index(Backend& backend, const Index& old, const IndexCall& call) {
  Workers& workers = call.workers;
  workers.progress().enter("storing rows");
  BuiltIndex built{old, nullptr};
  Index& index = built.index;
  index.rows = append_rows(old, call);
  const std::vector<Row> added = count_up(call.data.shape().rows, old.rows.shape().rows);
  index.unlinked_rows += added.size();
  if (index.unlinked_rows <= most_pending_rows(index.linked_rows()) && keeps_scale(index, added))
    return built;

  Row* edges = call.storage.edges(index.rows.shape().rows * old.graph.edges.width);
  index = link_rows(backend, index, edges, workers);
  if (lacks_calibration(index)) load_and_calibrate(backend, built, call);
  return built;
}

}  // namespace warpknn
