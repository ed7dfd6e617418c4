#include "core/batched/graph.h"

#include <algorithm>
#include <cmath>

#include "core/base/loops.h"
#include "core/base/owned_result.h"
#include "core/base/random.h"
#include "core/batched/kmeans.h"
#include "core/batched/scan.h"
#include "core/data/row_copy.h"
#include "core/data/subset.h"
#include "core/knn/outliers.h"
#include "core/knn/recall.h"
#include "core/metric/underflow.h"

namespace warpknn {
namespace {

struct Sizes {
  /// A row is read once for each IVF list that it visits, which costs as much as scanning about
  /// this many rows. So IVF lists are this large.
  std::size_t ivf_list_rows;
  /// The rows that are solved exactly to tune the work, and the fewest that validate its recall.
  std::size_t sample_rows;
};

/// Solving a sample uploads every row again. On a GPU that costs more than the comparisons do, so a
/// larger sample is nearly free there.
constexpr Sizes kGpuSizes{32768, 6144};
constexpr Sizes kHostSizes{4096, 1536};

Sizes sizes_for(const MemoryPlan& memory) { return memory.is_host() ? kHostSizes : kGpuSizes; }

constexpr std::size_t kLeastBatchedLists = 4;
constexpr std::size_t kMostProbes = 16;

/// A row visits the IVF lists whose centres are within some factor of its nearest. Rows deep inside
/// an IVF list then visit no other. These are the factors to choose from; the last admits every IVF
/// list.
constexpr std::size_t kSteps = 40;

double factor_at(std::size_t step) {
  return step + 1 < kSteps ? 1 + 0.004 * std::pow(1.25, static_cast<double>(step)) : HUGE_VAL;
}

bool admits(double factor, const Neighbour* ivf_lists, std::size_t rank) {
  return std::isinf(factor) || ivf_lists[rank].distance <= factor * ivf_lists[0].distance;
}

/// Each row is searched for as a query, so its neighbours include the row itself.
class BatchedGraph final : public ApproximateAnswers {
 public:
  BatchedGraph(Backend& backend, const GraphCall& call, const SampleStatistics& stats,
               Scaling scaling, BatchedScan& batched_scan)
      : backend_(backend),
        sizes_(sizes_for(MemoryPlan(backend))),
        call_(call),
        stats_(stats),
        scaling_(scaling),
        batched_scan_(batched_scan),
        queries_(call.source, {scaling, std::nullopt}),
        everyone_(count_up(call.source.shape().rows)),
        nearest_({everyone_.size(), call.output.others() + 1}, call.workers) {}

  void solve_exactly() {
    progress().enter("scanning");
    for_each_index(everyone_.size(), call_.workers, [&](std::size_t row) { nearest_.clear(row); });
    batched_scan_.scan(call_.source, stats_, everyone_, {queries_, everyone_, nearest_});
  }

  /// Returns false if the target would take about as much work as exact search.
  bool solve_by_ivf_lists(std::size_t ivf_lists, GraphReport& report) {
    KmeansParams kmeans;
    kmeans.ivf_lists = ivf_lists;
    kmeans.probes = std::min(ivf_lists, kMostProbes);
    kmeans.seed = call_.request.seed;
    const Nearest near_ivf_lists =
        assign_ivf_lists({batched_scan_, queries_, stats_, scaling_, call_.workers}, kmeans);
    const bool named = call_.request.method == Method::descent;
    std::vector<std::vector<Row>> members(ivf_lists);
    for_each_in_turn(everyone_.size(), progress(),
                     [&](Row row) { members[near_ivf_lists[row]->row].push_back(row); });
    // How many of its IVF lists each row has been through.
    std::vector<std::uint8_t> visited(everyone_.size());
    for (const std::vector<Row>& ivf_list : members) {
      if (!named || !descend(ivf_list, report)) continue;
      for (const Row row : ivf_list) visited[row] = 1;
    }

    for (std::size_t step = first_step(near_ivf_lists); step < kSteps; ++step) {
      const double factor = factor_at(step);
      std::vector<std::vector<Row>> probing_queries(ivf_lists);
      std::size_t visits = 0;
      for_each_in_turn(everyone_.size(), progress(), [&](Row row) {
        for (auto& rank = visited[row];
             rank < near_ivf_lists.width() && admits(factor, near_ivf_lists[row], rank); ++rank) {
          probing_queries[near_ivf_lists[row][rank].row].push_back(row);
        }
        visits += visited[row];
      });
      report.probes = ceil_div(visits, everyone_.size());
      if (!named && 2 * report.probes > ivf_lists) return false;

      progress().enter("scanning cells");
      for (std::size_t ivf_list = 0; ivf_list < ivf_lists; ++ivf_list) {
        if (!probing_queries[ivf_list].empty())
          batched_scan_.scan(call_.source, stats_, members[ivf_list],
                             {queries_, probing_queries[ivf_list], nearest_});
      }
      report.recall = validate_nearest(mix(call_.request.seed, step + 1)).mean;
      if (report.recall >= call_.request.recall || call_.request.descent.is_fixed()) {
        report.exact_rows = complete();
        if (!call_.request.descent.is_fixed())
          correct_outliers(*this, {call_.request.recall, sizes_.sample_rows}, report);
        return true;
      }
    }
    return false;
  }

  void write() const {
    progress().enter("writing the result");
    const GraphOutput& output = call_.output;
    for_each_index(everyone_.size(), call_.workers, [&](std::size_t row) {
      std::size_t entry = row;
      const auto put = [&](Neighbour neighbour) {
        output.set(entry, neighbour);
        entry += everyone_.size();
      };
      if (output.self) put({0, static_cast<Row>(row)});
      for (const Neighbour& neighbour : others(nearest_[row], row)) put(neighbour);
    });
  }

  std::size_t queries() const override { return everyone_.size(); }

  std::vector<Row> farthest(std::size_t count) override {
    return farthest_of(count, queries(),
                       [&](Row row) { return others(nearest_[row], row).back().distance; });
  }

  std::vector<double> correct(const std::vector<Row>& rows) override {
    const Nearest truth = solve(rows);
    std::vector<double> recalls(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      recalls[i] = recall_against(truth[i], rows[i]);
      nearest_.clear(rows[i]);
      nearest_.merge(rows[i], {truth[i], truth[i] + nearest_.width()});
    }
    return recalls;
  }

 private:
  Progress& progress() const { return call_.workers.progress(); }

  std::vector<Neighbour> others(const Neighbour* found, std::size_t row) const {
    return without_self({found, found + nearest_.width()}, row);
  }

  /// The exact neighbours of ascending `rows`, in turn.
  Nearest solve(const std::vector<Row>& rows) {
    return batched_scan_.search(call_.source, stats_, queries_.subset(rows), nearest_.width());
  }

  /// The first step whose factor reaches the target, judging by which IVF lists hold the true
  /// neighbours of a sample. Returns kSteps if none does.
  std::size_t first_step(const Nearest& near_ivf_lists) {
    progress().enter("measuring recall");
    const std::vector<Row> sample =
        draw_sample(sizes_.sample_rows, everyone_.size(), mix(call_.request.seed, 0));
    const Nearest truth = solve(sample);
    for (std::size_t step = 0; step < kSteps; ++step) {
      const double factor = factor_at(step);
      std::vector<double> recalls(sample.size());
      for_each_index(sample.size(), call_.workers, [&](std::size_t i) {
        const Neighbour* ivf_lists = near_ivf_lists[sample[i]];
        const std::vector<Neighbour> wanted = others(truth[i], sample[i]);
        for (std::size_t rank = 0; rank < near_ivf_lists.width() && admits(factor, ivf_lists, rank);
             ++rank) {
          for (const Neighbour& one : wanted)
            recalls[i] += near_ivf_lists[one.row]->row == ivf_lists[rank].row ? 1 : 0;
        }
        recalls[i] /= static_cast<double>(wanted.size());
      });
      const Recall recall = summarise(recalls, everyone_.size());
      if (recall.mean - 2 * recall.error >= call_.request.recall) return step;
    }
    return kSteps;
  }

  /// Finds the neighbours within an IVF list by NN-descent, if that can take the IVF list whole.
  bool descend(const std::vector<Row>& members, GraphReport& report) {
    if (members.size() < nearest_.width()) return false;
    const RowSubset ivf_list(call_.source, members);
    OwnedResult found({members.size(), call_.output.others()});
    GraphCall inner{ivf_list, call_.request, found.output(), call_.workers};
    inner.request.recall = 1 - (1 - inner.request.recall) / 4;
    if (!fits_whole(backend_, inner, stats_.type)) return false;
    GraphReport within;
    try {
      within = with_copies_set_aside(inner,
                                     [&](const GraphCall& distinct, const SampleStatistics& stats) {
                                       return graph_in_memory(backend_, distinct, stats);
                                     });
    } catch (const UnderflowError& error) {
      throw error.renumbered(members.data());
    }
    report.degree = within.degree;
    report.intermediate_degree = within.intermediate_degree;
    report.iterations = std::max(report.iterations, within.iterations);
    for_each_index(members.size(), call_.workers, [&](std::size_t i) {
      nearest_.merge(members[i], found.row(i, members.data()));
    });
    return true;
  }

  /// A row with too few neighbours counts as perfect, since `complete` solves it exactly.
  Recall validate_nearest(std::uint64_t seed) {
    progress().enter("measuring recall");
    return validate_recall(sizes_.sample_rows, [&](std::size_t size) {
      const std::vector<Row> sample = draw_sample(size, everyone_.size(), mix(seed, size));
      const Nearest truth = solve(sample);
      std::vector<double> recalls(sample.size(), 1);
      for (std::size_t i = 0; i < sample.size(); ++i) {
        if (!is_short(sample[i])) recalls[i] = recall_against(truth[i], sample[i]);
      }
      return summarise(recalls, everyone_.size());
    });
  }

  double recall_against(const Neighbour* truth, Row row) const {
    std::vector<double> found;
    for (const Neighbour& neighbour : others(nearest_[row], row))
      found.push_back(neighbour.distance);
    return row_recall(found.data(), found.size(), others(truth, row).back().distance * kHitFactor);
  }

  bool is_short(Row row) const { return !others(nearest_[row], row).back().exists(); }

  /// Returns the number of rows that it solved exactly.
  std::size_t complete() {
    std::vector<Row> left;
    for_each_in_turn(everyone_.size(), progress(), [&](Row row) {
      if (!is_short(row)) return;
      left.push_back(row);
      nearest_.clear(row);
    });
    if (!left.empty())
      batched_scan_.scan(call_.source, stats_, everyone_, {queries_, left, nearest_});
    return left.size();
  }

  Backend& backend_;
  Sizes sizes_;
  const GraphCall& call_;
  const SampleStatistics& stats_;
  Scaling scaling_;
  BatchedScan& batched_scan_;
  Queries queries_;
  std::vector<Row> everyone_;
  Nearest nearest_;
};

}  // namespace

GraphReport batched_graph(Backend& backend, const GraphCall& call, SampleStatistics stats) {
  const Shape shape = call.source.shape();
  const MemoryPlan memory(backend);
  const std::size_t usual_rows = sizes_for(memory).ivf_list_rows;
  const bool named = call.request.method == Method::descent;
  const bool approximate =
      call.output.others() > 0 &&
      (named || (call.request.method == Method::automatic && call.request.recall < 1 &&
                 shape.rows >= 2 * kLeastBatchedLists * usual_rows));
  const std::size_t width = call.output.others() + 1;
  // Each row has its neighbours, its nearest IVF lists, and a place in the lists of their probing
  // queries.
  const std::size_t own_bytes = width * sizeof(Neighbour) +
                                (approximate ? kMostProbes * (sizeof(Neighbour) + sizeof(Row)) : 0);
  BatchedScan batched_scan(backend, Workload::queries(shape, std::max(width, kMostProbes)),
                           call.workers, shape.rows * own_bytes);

  std::optional<RowCopy> copy;
  if (approximate && call.source.layout() == Layout::by_column && !memory.is_host())
    copy.emplace(call.source, stats.type, call.workers);
  const GraphCall gathered{copy ? copy->rows() : call.source, call.request, call.output,
                           call.workers};

  const Scaling scaling = scan_statistics(gathered.source, stats, call.workers);
  BatchedGraph graph(backend, gathered, stats, scaling, batched_scan);

  GraphReport report;
  // NN-descent takes an IVF list whole, so its IVF lists must be well below what fits.
  const std::size_t fitting =
      memory.rows_in(memory.usable(1) / 3, graph_workload(call, stats.type));
  const std::size_t ivf_list_rows =
      named ? std::clamp<std::size_t>(fitting, 256, usual_rows) : usual_rows;
  const std::size_t ivf_lists =
      std::min(std::max(shape.rows / ivf_list_rows, kLeastBatchedLists), shape.rows);
  if (approximate && graph.solve_by_ivf_lists(ivf_lists, report)) {
    report.method = named ? Method::descent : Method::ivf_lists;
    report.ivf_lists = ivf_lists;
  } else {
    if (call.output.others() > 0) graph.solve_exactly();
    report = {};
    report.method = named ? Method::descent : Method::exact;
    report.exact_rows = named ? shape.rows : 0;
  }
  graph.write();
  refuse_graph_underflow(gathered, scaling);
  report.streamed = true;
  return report;
}

}  // namespace warpknn
