// Damages a stored index in any way that keeps the lengths of its arrays, which R's glue checks.
// Checksums are no defence here, since format 1 has none and a forger can compute them. If the
// validator accepts it, every verb must then be safe, and give answers of a valid form or
// an error that names the damage.
#include <fuzzer/FuzzedDataProvider.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <set>
#include <sstream>
#include <utility>
#include <vector>

#include "core/base/errors.h"
#include "core/index/store_rows.h"
#include "core/verbs/hnsw.h"
#include "core/verbs/index_build.h"
#include "core/verbs/index_searcher.h"
#include "core/verbs/radius.h"
#include "cpu/backend.h"
#include "require.h"

namespace {

using namespace warpknn;

struct Silent final : Monitor {
  void report(const std::string& /*phase*/, double /*fraction*/) override {}
};

/// The fuzzer's input makes the choices, and seeds the bulk of the arrays.
class Draws : public FuzzedDataProvider {
 public:
  Draws(const std::uint8_t* data, std::size_t size)
      : FuzzedDataProvider(data, size), random_(ConsumeIntegral<std::uint8_t>()) {}

  std::size_t between(std::size_t least, std::size_t most) {
    return ConsumeIntegralInRange(least, most);
  }

  /// Mostly near `least`, since small cases are quick.
  std::size_t small(std::size_t least, std::size_t most) {
    return between(least, least + ((most - least) >> (6 - between(0, 6))));
  }

  /// Takes nothing from the input.
  template <class T>
  std::vector<T> random(std::size_t count, std::size_t end) {
    std::vector<T> values(count);
    for (T& value : values) value = static_cast<T>(random_() % end);
    return values;
  }

  /// Copies one value, of any bits or a small whole number, over a stretch of `values`.
  template <class T>
  void damage(std::vector<T>& values) {
    if (values.empty()) return;
    auto value = static_cast<T>(between(0, 2047));
    if (ConsumeBool()) ConsumeData(&value, sizeof value);
    const std::size_t first = between(0, values.size() - 1);
    std::fill_n(&values[first], small(1, values.size() - first), value);
  }

  template <class T>
  void damage_one(std::vector<std::vector<T>>& blocks) {
    if (!blocks.empty()) damage(blocks[between(0, blocks.size() - 1)]);
  }

 private:
  std::minstd_rand random_;
};

/// Each array is a heap block of exactly its length, so a read past it is reported.
struct Arrays final : IndexStorage {
  std::vector<NewBlock> blocks(const BlockLayout& layout,
                               const std::vector<BlockSize>& sizes) override {
    std::vector<NewBlock> made;
    for (const BlockSize size : sizes) {
      NewBlock& block = made.emplace_back();
      if (layout.type == ValueType::float32) {
        block.values = singles.emplace_back(size.values).data();
      } else {
        block.values = doubles.emplace_back(size.values).data();
      }
      if (!layout.sparse) continue;
      block.counts = counts.emplace_back(layout.rows_of(size.number).size()).data();
      block.columns = columns.emplace_back(size.values).data();
    }
    return made;
  }

  Row* edges(std::size_t count) override { return (graph = std::vector<Row>(count)).data(); }

  std::vector<std::vector<float>> singles;
  std::vector<std::vector<double>> doubles;
  std::vector<std::vector<std::uint32_t>> counts, columns;
  std::vector<Row> graph;
};

/// Adds the counts and columns of a sparse block to `arrays`, and returns its number of values.
std::size_t draw_pattern(Draws& draws, Shape shape, std::size_t sparsity, Arrays& arrays) {
  std::vector<std::uint32_t>& counts = arrays.counts.emplace_back(shape.rows);
  std::vector<std::uint32_t>& columns = arrays.columns.emplace_back();
  const auto gaps = draws.random<int>(shape.rows * shape.cols, sparsity);
  for (std::size_t i = 0; i < gaps.size(); ++i) {
    if (gaps[i] != 0) continue;
    columns.push_back(i % shape.cols);
    ++counts[i / shape.cols];
  }
  columns.shrink_to_fit();
  return columns.size();
}

IndexRows draw_rows(Draws& draws, Shape shape, Arrays& arrays) {
  BlockLayout layout{shape, draws.between(1, shape.rows)};
  layout.type = draws.ConsumeBool() ? ValueType::float32 : ValueType::float64;
  layout.sparse = draws.ConsumeBool();
  const std::size_t sparsity = draws.small(1, 64);
  const std::size_t range = 1000 / draws.small(1, 1000);
  std::vector<RowBlock> blocks;
  for (const std::size_t number : layout.all_blocks()) {
    RowBlock& block = blocks.emplace_back();
    const Shape part{layout.rows_of(number).size(), shape.cols};
    std::size_t count = part.rows * part.cols;
    if (layout.sparse) {
      count = draw_pattern(draws, part, sparsity, arrays);
      block.counts = arrays.counts.back().data();
      block.columns = arrays.columns.back().data();
    }
    if (layout.type == ValueType::float32) {
      block.values = arrays.singles.emplace_back(draws.random<float>(count, range)).data();
    } else {
      block.values = arrays.doubles.emplace_back(draws.random<double>(count, range)).data();
    }
  }
  return {layout, std::move(blocks)};
}

/// Its graph is random, so it may have islands, loops and repeated edges.
Index draw_index(Draws& draws, Arrays& arrays) {
  const Shape shape{draws.small(1, 1300), draws.small(1, 140)};
  const auto degree = static_cast<std::uint32_t>(draws.small(1, kMaxDegree / 4));
  Index index;
  index.metric = static_cast<Metric>(draws.between(0, static_cast<int>(Metric::hamming)));
  index.precision = static_cast<Precision>(draws.between(0, static_cast<int>(Precision::full)));
  index.rows = draw_rows(draws, shape, arrays);
  index.unlinked_rows = draws.small(1, shape.rows) - 1;
  const std::size_t linked = index.linked_rows();
  arrays.graph = draws.random<Row>(linked * degree, linked / draws.small(1, linked));
  index.graph = {{arrays.graph.data(), degree},
                 draws.random<Row>(draws.small(1, linked + 1), linked)};
  if (draws.ConsumeBool()) {
    const auto gaps = draws.random<int>(shape.rows, draws.small(1, 64));
    for (Row row = 0; row < shape.rows; ++row) {
      if (gaps[row] == 0) index.removed.push_back(row);
    }
  }
  index.calibration = Calibration::flawless(draws.between(1, shape.rows));
  const double share = draws.ConsumeProbability<double>();
  for (double& figure : index.calibration.figures) figure = std::max(figure, share * share);
  if (draws.between(0, 7) == 7) index.calibration = {};
  index.intermediate_degree = draws.small(degree, 1100);
  index.seed = draws.between(0, 3);

  for (std::size_t blows = draws.between(0, 4); blows > 0; --blows) {
    const std::size_t field = draws.between(0, 5);
    if (field == 0) draws.damage(arrays.graph);
    if (field == 1) draws.damage(index.graph.entries);
    if (field == 2) draws.damage(index.removed);
    if (field == 3) draws.damage(index.calibration.figures);
    if (field == 4) draws.damage_one(arrays.columns);
    if (field == 5) draws.damage_one(arrays.singles);
    if (field == 5) draws.damage_one(arrays.doubles);
  }
  return index;
}

bool is_valid(const Index& index, Workers& workers) try {
  validate(index, workers);
  return true;
} catch (const FormatError&) {
  return false;
}

/// What every verb is given.
struct Trial {
  Draws& draws;
  Backend& backend;
  const Index& index;
  /// Queries, or rows to add.
  const Source& rows;
  Workers& workers;
};

SearchRequest draw_request(Draws& draws, std::size_t k) {
  SearchRequest request;
  request.method =
      draws.PickValueInArray({SearchMethod::cagra, SearchMethod::automatic, SearchMethod::exact});
  request.recall = draws.PickValueInArray({0.99, 0.5});
  if (request.method != SearchMethod::cagra) return request;
  if (draws.ConsumeBool()) request.cagra.itopk = draws.small(k, kMaxItopk);
  if (draws.ConsumeBool()) request.cagra.width = draws.small(1, kMaxBeamWidth);
  if (draws.ConsumeBool()) request.cagra.max_iterations = draws.small(1, 64);
  return request;
}

/// Its loaded copy may be that of an earlier version, which lacked only some of the removed rows.
IndexSearcher load(const Trial& trial) {
  Index earlier = trial.index;
  earlier.removed.resize(earlier.removed.size() / trial.draws.small(1, 8));
  return {std::make_shared<Searcher>(trial.backend, earlier, trial.workers), trial.index,
          trial.workers};
}

void search(const Trial& trial) {
  const Index& index = trial.index;
  const std::size_t rows = index.rows.shape().rows;
  const std::size_t queries = trial.rows.shape().rows;
  const std::size_t k = trial.draws.small(1, 300);
  SearchRequest request = draw_request(trial.draws, k);
  const auto filter = trial.draws.random<Row>(trial.draws.small(1, rows), rows);
  if (trial.draws.ConsumeBool()) request.filter = &filter;
  const std::set<Row> passing(filter.begin(), filter.end());
  const auto is_allowed = [&](std::size_t row) {
    return row < rows && !index.is_removed(row) &&
           (request.filter == nullptr || passing.count(row) > 0);
  };

  std::vector<int> idx(queries * k);
  std::vector<double> dist(queries * k);
  const SearchReport report =
      load(trial).search({trial.rows, request, {idx.data(), dist.data(), k, false}, trial.workers});

  std::size_t allowed = 0;
  for (std::size_t row = 0; row < rows; ++row) allowed += is_allowed(row) ? 1 : 0;
  REQUIRE(report.columns == std::min(k, allowed));
  for (std::size_t query = 0; query < queries; ++query) {
    std::set<int> seen;
    for (std::size_t entry = query; entry < report.columns * queries; entry += queries) {
      REQUIRE(is_allowed(idx[entry] - 1) && seen.insert(idx[entry]).second);
      REQUIRE(std::isfinite(dist[entry]));
      REQUIRE(entry == query || dist[entry - queries] <= dist[entry]);
    }
  }
}

void search_radius(const Trial& trial) {
  std::vector<std::vector<int>> idx;
  std::vector<std::vector<double>> dist;
  const auto allocate = [&](const Lengths& lengths) {
    std::vector<RadiusOutput> outputs;
    for (const std::uint32_t length : lengths)
      outputs.push_back({idx.emplace_back(length).data(), dist.emplace_back(length).data()});
    return outputs;
  };
  const double radius = std::ldexp(1, static_cast<int>(trial.draws.between(0, 24)) - 8);
  const RadiusCall call{radius, SIZE_MAX, allocate, trial.workers};
  if (trial.draws.ConsumeBool()) {
    radius_graph(trial.backend, trial.index, call);
  } else {
    load(trial).search_radius(trial.rows, call);
  }
  const auto rows = static_cast<int>(trial.index.rows.shape().rows);
  for (const std::vector<int>& answer : idx)
    REQUIRE(std::all_of(answer.begin(), answer.end(), [&](int i) { return i >= 1 && i <= rows; }));
}

void extend(const Trial& trial) {
  Arrays storage;
  const BuiltIndex longer =
      extend_index(trial.backend, trial.index, {trial.rows, storage, trial.backend, trial.workers});
  REQUIRE(is_valid(longer.index, trial.workers));
}

void blank(const Trial& trial) {
  Arrays storage;
  rewrite_blocks(trial.index, trial.index.rows.block_layout().all_blocks(), storage, trial.workers);
}

void write(const Trial& trial) {
  if (trial.index.live_rows() == 0) return;
  const Metric metric = trial.index.metric;
  if (metric == Metric::correlation || norm_of(metric) != Norm::l2) return;
  std::ostringstream out;
  write_hnsw(trial.backend, trial.index, out, trial.workers);
  REQUIRE(out.good());
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::vector<std::string> levels = cpu::simd_levels();
  Draws draws(data, size);
  const auto verb = draws.PickValueInArray({search, search, search_radius, extend, blank, write});
  cpu::Settings settings;
  settings.simd_level = levels[draws.between(0, 5) % levels.size()];
  const auto backend = cpu::open(settings);
  Arrays arrays;
  const Index index = draw_index(draws, arrays);
  const Shape shape{draws.small(1, 64), index.rows.shape().cols};
  const auto values = draws.random<double>(shape.rows * shape.cols, 1000);

  Silent monitor;
  Workers workers(1, monitor);
  workers.progress().enter("validating");
  if (!is_valid(index, workers)) return 0;
  try {
    verb({draws, *backend, index, IndexRows(values.data(), shape), workers});
  } catch (const FormatError&) {
    // A stored value cannot be searched, which loading finds.
  } catch (const InputError&) {
    // Nor can a query, or a stored value where the verb leaves it to the glue to say which.
  }
  return 0;
}
