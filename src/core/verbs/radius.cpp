#include "core/verbs/radius.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "core/backend/memory.h"
#include "core/base/buffer.h"
#include "core/base/loops.h"
#include "core/ivf/kmeans.h"
#include "core/metric/underflow.h"
#include "core/search/strategies.h"
#include "core/verbs/searcher.h"
#include "core/verbs/separated_radius.h"

namespace warpknn {
namespace {

/// Up to this many matches are kept as they are counted, which spares a second scan.
constexpr std::size_t kKeptMatches = std::size_t{1} << 23;
/// The kept matches that are placed in one item of work.
constexpr std::size_t kPlacedMatches = std::size_t{1} << 16;
/// Fewer queries than this are compared with their clusters in double sooner than close rows are
/// separated.
constexpr std::size_t kLeastSeparatedRadiusQueries = 1000;

/// A counter for each query, which any thread may advance.
class Cursors {
 public:
  explicit Cursors(std::size_t queries) : cursors_(queries) {}

  /// Calls `visit(match, place)` with a place that no other match of its query gets.
  template <class Visit>
  void advance(const Match* matches, std::size_t count, Visit visit) {
    for (const Match* const end = matches + count; matches != end;) {
      const Row query = matches->query;
      const Match* const next =
          std::find_if(matches, end, [&](const Match& match) { return match.query != query; });
      std::uint32_t place = cursors_[query].fetch_add(next - matches, std::memory_order_relaxed);
      for (; matches != next; ++matches) visit(*matches, place++);
    }
  }

  Lengths lengths() const { return {cursors_.begin(), cursors_.end()}; }

 private:
  std::vector<std::atomic<std::uint32_t>> cursors_;
};

/// Which pairs count as matches: those that the back end finds within `radius`, and `decide` keeps.
struct MatchRule {
  double radius;
  /// If set, it corrects the distances of the back end's matches, and drops those that are not
  /// wanted.
  std::function<void(std::vector<Match>&)> decide = nullptr;
};

/// Scans once to size the output and, unless that is small, again to fill it.
class RadiusSearch {
 public:
  RadiusSearch(IvfScan& sorted, const DeviceTraits& traits, const RadiusCall& call)
      : range_scan_(sorted.range_scan()),
        ivf_lists_(sorted.ivf_lists()),
        task_rows_(traits.task_rows),
        call_(call) {}

  void run(MatchRule rule) {
    rule_ = std::move(rule);
    Progress& progress = call_.workers.progress();
    progress.enter("pruning cells");
    ivf_lists_.unpruned_lists = ivf_lists_.count() > 1 ? range_scan_.ivf_lists_within(rule_.radius)
                                                       : std::vector<std::uint8_t>{1};

    progress.enter("counting neighbours");
    const double pairs = ivf_lists_.pairs();
    if (pairs > static_cast<double>(call_.most_matches)) {
      refuse_by_sample(
          queries(), [&](const std::vector<Row>& rows) { return count(rows); }, call_.most_matches);
    }
    kept_ = Buffer<Match>(std::min({kKeptMatches, call_.most_matches, std::size_t(pairs)}));
    lengths_ = count(count_up(queries()));
    const std::size_t total = total_within(lengths_, call_.most_matches);
    if (total > kept_.size()) kept_ = {};

    progress.enter("allocating");
    outputs_ = call_.allocate(lengths_);
    progress.enter("writing the result");
    fill(total);
    progress.enter("sorting");
    sort();
  }

  Answer answer(Row query) const {
    return {outputs_[query].idx, outputs_[query].dist, lengths_[query], 1};
  }

 private:
  using Take = decltype(RadiusScan::take);

  std::size_t queries() const { return ivf_lists_.query_starts.back(); }

  void scan(std::vector<Row> positions, const Take& take) const {
    const ScanPlan plan = plan_scan(std::move(positions), ivf_lists_, task_rows_);
    const Take take_decided = [&](const Match* matches, std::size_t size) {
      std::vector<Match> decided(matches, matches + size);
      if (rule_.decide) rule_.decide(decided);
      const auto is_omitted = [&](const Match& match) {
        return std::binary_search(call_.omitted.begin(), call_.omitted.end(), match.row);
      };
      take(decided.data(),
           std::remove_if(decided.begin(), decided.end(), is_omitted) - decided.begin());
    };
    const bool takes_all = !rule_.decide && call_.omitted.empty();
    range_scan_.find_within({plan, rule_.radius, takes_all ? take : take_decided});
  }

  /// Counts the matches of the queries at `positions`, and gives 0 for the others. It also keeps
  /// the matches, for as long as they fit.
  Lengths count(std::vector<Row> positions) const {
    Cursors cursors(queries());
    std::atomic<std::size_t> taken{0};
    scan(std::move(positions), [&](const Match* matches, std::size_t size) {
      cursors.advance(matches, size, [](const Match& /*match*/, std::uint32_t /*place*/) {});
      const std::size_t first = taken.fetch_add(size);
      if (first + size <= kept_.size()) std::copy_n(matches, size, kept_.data() + first);
    });
    return cursors.lengths();
  }

  void fill(std::size_t total) const {
    Cursors cursors(queries());
    const auto place = [&](const Match* matches, std::size_t size) {
      cursors.advance(matches, size, [&](const Match& match, std::uint32_t entry) {
        outputs_[match.query].idx[entry] = static_cast<int>(match.row);
        outputs_[match.query].dist[entry] = match.distance;
      });
    };
    if (total > kept_.size()) return scan(count_up(queries()), place);
    for_each_chunk(
        {total, kPlacedMatches}, call_.workers,
        [&](std::size_t first, std::size_t end, unsigned) { place(&kept_[first], end - first); });
  }

  void sort() const {
    const std::size_t longest = *std::max_element(lengths_.begin(), lengths_.end());
    const Chunks chunks{queries(), ceil_div(kPlacedMatches, longest + 1)};
    for_each_chunk(chunks, call_.workers, [&](Row first, Row end, unsigned /*worker*/) {
      std::vector<Neighbour> found;
      for (Row query = first; query < end; ++query) {
        const RadiusOutput output = outputs_[query];
        found.resize(lengths_[query]);
        for (std::size_t i = 0; i < found.size(); ++i) {
          found[i] = {output.dist[i], static_cast<Row>(output.idx[i])};
        }
        std::sort(found.begin(), found.end());
        for (std::size_t i = 0; i < found.size(); ++i) {
          GraphOutput{output.idx, output.dist}.set(i, found[i]);
        }
      }
    });
  }

  RangeScan& range_scan_;
  IvfMap ivf_lists_;
  std::size_t task_rows_;
  const RadiusCall& call_;
  MatchRule rule_{};
  Buffer<Match> kept_;
  Lengths lengths_;
  std::vector<RadiusOutput> outputs_;
};

/// For the inner product. The back end only proposes matches, as the rows within `reach` after the
/// MIPS transform, and their reference distances decide.
MatchRule by_reference_distance(const SearchInputs& inputs, double reach, const RadiusCall& call) {
  return {reach, [&](std::vector<Match>& matches) {
            measure_by_reference(inputs, matches);
            const auto unwanted = [&](const Match& match) {
              return match.distance > call.radius ||
                     (call.without_self && match.row == match.query);
            };
            matches.erase(std::remove_if(matches.begin(), matches.end(), unwanted), matches.end());
          }};
}

/// Takes the back end's own distances. It searches at least as far as underflow reaches, so that a
/// row that is too near to measure is refused and never missed.
void run_with_scaling(RadiusSearch& search, const SearchInputs& inputs, const Scaling& scaling,
                      const RadiusCall& call) {
  search.run({std::max(call.radius, least_resolved(scaling))});
  refuse_underflow(
      inputs, scaling, [&](Row query) { return search.answer(query); }, call.workers);
}

/// Radius search cannot work in batches, so this throws MemoryError for rows that do not fit.
void require_fit(const Backend& backend, const Workload& workload, std::size_t rows) {
  const MemoryPlan memory(backend);
  const std::size_t bytes = memory.bytes(workload, rows);
  if (!memory.fits(bytes)) memory.refuse(bytes, 1);
}

/// Runs `search(call)` among some rows of an index, and gives the answers their `numbers` in it.
template <class Search>
void search_renumbered(const std::vector<Row>& numbers, const RadiusCall& call, Search search) {
  Lengths lengths;
  std::vector<RadiusOutput> outputs;
  RadiusCall recorded = call;
  for (Row& row : recorded.omitted)
    row = std::lower_bound(numbers.begin(), numbers.end(), row) - numbers.begin();
  recorded.allocate = [&](const Lengths& found) {
    lengths = found;
    return outputs = call.allocate(found);
  };
  search(recorded);
  for_each_index(lengths.size(), call.workers, [&](std::size_t query) {
    int* const idx = outputs[query].idx;
    std::transform(idx, idx + lengths[query], idx,
                   [&](int row) { return static_cast<int>(numbers[row - 1] + 1); });
  });
}

/// A scan that is only asked for matches has no answers to write.
constexpr GraphOutput kNoAnswers{nullptr, nullptr, 0, false};

}  // namespace

void radius_graph(Backend& backend, const Source& source, Metric metric, const RadiusCall& call) {
  RadiusCall among_others = call;
  among_others.without_self = true;
  if (metric == Metric::inner_product) {
    return Searcher(backend, {source, metric, source.shape().rows}, call.workers)
        .search_radius(source, among_others);
  }
  Progress& progress = call.workers.progress();
  progress.enter("loading");
  const SampleStatistics sample = sample_statistics(source, metric, call.workers);
  require_fit(backend, Workload::of(Role::exact_graph, source, sample.type), source.shape().rows);
  if (separated_radius(backend, {source, source}, sample, among_others)) return;
  const auto dataset = backend.load(GraphJob{source, sample, kNoAnswers, call.workers});

  progress.enter("clustering");
  KmeansParams kmeans = plan_kmeans(source.shape().rows, 1, backend.traits(), 0);
  kmeans.probes = 1;
  RadiusSearch search(dataset->partition(kmeans), backend.traits(), call);
  run_with_scaling(search, {source, source}, dataset->scaling(), call);
}

void radius_graph(Backend& backend, const Index& index, const RadiusCall& call) {
  if (index.removed.empty()) return radius_graph(backend, index.rows, index.metric, call);
  const std::vector<Row> live = index.live_numbers();
  Lengths lengths(index.rows.shape().rows);
  if (live.empty()) {
    call.allocate(lengths);
    return;
  }
  RadiusCall among_live = call;
  among_live.allocate = [&](const Lengths& found) {
    for (std::size_t i = 0; i < live.size(); ++i) lengths[live[i]] = found[i];
    const std::vector<RadiusOutput> all = call.allocate(lengths);
    std::vector<RadiusOutput> outputs(live.size());
    std::transform(live.begin(), live.end(), outputs.begin(), [&](Row row) { return all[row]; });
    return outputs;
  };
  try {
    search_renumbered(live, among_live, [&](const RadiusCall& recorded) {
      radius_graph(backend, index.rows.subset(live), index.metric, recorded);
    });
  } catch (const UnderflowError& error) {
    throw error.renumbered(live.data());
  }
}

void Searcher::search_radius(const Source& source, const RadiusCall& call) const {
  if (live_.numbers.empty()) return search_radius_loaded(source, call);
  search_renumbered(live_.numbers, call,
                    [&](const RadiusCall& recorded) { search_radius_loaded(source, recorded); });
}

void Searcher::search_radius_loaded(const Source& source, const RadiusCall& call) const {
  if (source.shape().rows == 0) {
    call.allocate({});
    return;
  }
  const bool is_empty = rows() == 0;
  if (!is_loaded() && !is_empty) MemoryPlan(*backend_).refuse(bytes_ / 3 * 4, 2);
  const SparseByRow by_row(source, call.workers);
  QueryForm form = query_form();
  const std::optional<MipsRows>& mips_rows = space_.mips_rows();
  if (mips_rows) form.threshold = -call.radius / mips_rows->radius();
  const SearchInputs inputs = space_.pairs_with(by_row.source());
  const Queries queries(by_row.source(), form);
  require_fit(*backend_, Workload::queries(queries.shape(), 0), queries.shape().rows);
  if (!mips_rows && !is_empty && source.shape().rows >= kLeastSeparatedRadiusQueries &&
      separated_radius(*backend_->clone_beside(bytes_), inputs, stats_, call)) {
    return;
  }
  const QueryJob job{queries, nullptr, kNoAnswers, call.workers};
  const bool prunes = kmeans_.ivf_lists > 1 && source.shape().rows >= kLeastBatch;
  call.workers.progress().enter("reading queries");
  try {
    if (is_empty) {
      read_all(queries, call.workers);
      call.allocate(Lengths(source.shape().rows));
      return;
    }
    const auto sorted = device_index_->scan(job, prunes ? 1 : 0);
    RadiusSearch search(*sorted, traits_, call);
    if (mips_rows)
      return search.run(by_reference_distance(inputs, mips_rows->radius_query_reach(), call));
    run_with_scaling(search, inputs, scaling_, call);
  } catch (const Queries::Invalid& invalid) {
    queries.reject(invalid, call.workers);
  }
}

}  // namespace warpknn
