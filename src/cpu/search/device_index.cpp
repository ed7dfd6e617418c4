#include "cpu/search/device_index.h"

#include <cmath>
#include <optional>
#include <utility>

#include "core/base/lazy.h"
#include "core/base/loops.h"
#include "core/base/random.h"
#include "core/base/row_sets.h"
#include "cpu/data/int8_codes.h"
#include "cpu/data/query_rows.h"
#include "cpu/exact_index/exact_index.h"
#include "cpu/knn/rerank.h"
#include "cpu/knn/scan_stages.h"
#include "cpu/search/beam_search.h"
#include "cpu/search/held_queries.h"

namespace warpknn::cpu {
namespace {

/// A counted cost of an exact index takes this many times as long as that of a beam search.
constexpr double kIndexBesideBeam = 3.5;
/// What a pair costs a query that scans fail to certify, and that then takes a brute force in
/// double.
constexpr double kBruteForcePairs = 8;

/// The share of the rows for which the error of a scan's score is over the squared distance to a
/// near neighbour. Beam searches score differences, and so may still tell those apart.
double blurred_share(const Dataset& data, ListView<const Row> edges, Progress& progress) {
  const std::vector<Row> sample = draw_sample(kJudgedRows, data.rows(), 0);
  DistanceComputer computer(data);
  Buffer<double> scratch;
  std::size_t blurred = 0;
  for (const Row row : sample) {
    progress.update(0);
    const Rows near{&edges[row][edges.width / 4], 1};
    const double distance =
        std::sqrt(*computer.squared(data.mapped(row, scratch), near)) * data.scaling().scale;
    const auto length = static_cast<float>(data.kernels().squared_norm(data.table(), row));
    const double error = data.errors().ceiling(data.rounded_norm(length), 0);
    if (distance > 0 && error > distance * distance) ++blurred;
  }
  return static_cast<double>(blurred) / static_cast<double>(sample.size());
}

class CpuSearch final : public ScanStages<IvfScan, KnnScan, QueryRows> {
 public:
  /// Starts with one IVF list.
  CpuSearch(const QueryJob& job, const Dataset& data)
      : ScanStages(job.output, job.workers, job.queries, data, job.workers) {
    std::vector<Row> rows = allowed_rows(job.allowed, data.rows());
    state().targets = {{0, static_cast<Row>(rows.size())}, std::move(rows)};
  }

  Scoring& scoring() { return state(); }
  const ScoreForm& ivf_form() const { return state().ivf_form; }

  void use_codes(const Codes& targets, Coarseness coarseness) {
    Codes& codes =
        codes_.emplace(queries().table(), queries().rows(), state().data, state().workers);
    state().use_codes(codes, targets, coarseness.for_queries(codes));
  }

  void sort_into(const Placement& placement, std::size_t probes) {
    state().place_queries(placement.centres(), probes);
    state().target_ivf_lists = &placement;
    state().targets = placement.group_by_own_list(state().targets.members);
  }

 private:
  std::optional<Codes> codes_;
};

class CpuIndex final : public DeviceIndex {
 public:
  CpuIndex(const DeviceIndexJob& job, const Kernels& kernels, const Settings& settings)
      : data_({job.source, job.sample_statistics, job.workers}, kernels, Storage::in_place),
        graph_(job.graph),
        kmeans_(job.kmeans),
        may_index_(!settings.scans_only && may_have_exact_index(data_)) {
    // Codes are dense, and a sparse row is about as quick to score as they are. They score in l2.
    if (graph_.edges.entries == nullptr || data_.table().sparse != nullptr ||
        data_.table().norm != Norm::l2) {
      return;
    }
    if (Codes::can_rank(data_, graph_.edges, job.workers)) {
      beam_codes_ = &codes(job.workers);
    } else {
      pair_cost_ += kBruteForcePairs * blurred_share(data_, graph_.edges, job.workers.progress());
    }
  }

  Scaling scaling() const override { return data_.scaling(); }

  std::unique_ptr<IvfScan> scan(const QueryJob& job, std::size_t probes) override {
    has_norms_.get(job.workers.progress(), [&](auto& done) {
      data_.find_norms(job.workers);
      done = true;
    });
    auto search = std::make_unique<CpuSearch>(job, data_);
    if (scans_codes(job, probes)) {
      const Codes& targets = codes(job.workers);
      const auto measure = [&](auto& slot) {
        slot.emplace(Coarseness::measure(targets, search->scoring()));
      };
      if (const auto coarseness = coarseness_.get(job.workers.progress(), measure))
        search->use_codes(targets, *coarseness);
    }
    if (probes > 0) search->sort_into(placement(*search), probes);
    return search;
  }

  bool search_by_exact_index(const QueryJob& job, double most_pairs) override {
    // An inverted index is quicker to build than one query is to scan.
    const bool repays = data_.table().sparse != nullptr || graph_.edges.entries != nullptr ||
                        job.queries.shape().rows >= kLeastTreeQueries;
    const ExactIndex* const index = repays ? exact_index(most_pairs, job.workers) : nullptr;
    return index != nullptr && write_answers(*index, job, most_pairs * pair_cost_);
  }

  bool has_exact_index(double most_pairs, Workers& workers) override {
    const ExactIndex* const index = exact_index(most_pairs, workers);
    const auto measure = [&](auto& pairs) {
      pairs = kIndexBesideBeam * measured_pairs(*index, data_, workers);
    };
    return index != nullptr &&
           measured_pairs_.get(workers.progress(), measure) <= most_pairs * pair_cost_;
  }

  double pair_cost(const QueryJob& /*job*/) const override { return pair_cost_; }

  void beam_search(const QueryJob& job, const BeamSearch& beam_search) override {
    cpu::beam_search({data_, graph_, beam_codes_}, job, beam_search);
  }

  std::unique_ptr<HeldQueries> hold(const ProductJob& job) override {
    return hold_queries(data_, job);
  }

 private:
  /// Null unless there is one that is expected to cost at most `most_pairs` for each query.
  const ExactIndex* exact_index(double most_pairs, Workers& workers) {
    if (!may_index_) return nullptr;
    const auto estimate = [&](auto& pairs) { pairs = expected_pairs(data_, workers); };
    if (expected_pairs_.get(workers.progress(), estimate) > most_pairs * pair_cost_) return nullptr;
    const auto build = [&](auto& index) { index = make_exact_index(data_, workers); };
    return exact_index_.get(workers.progress(), build).get();
  }

  /// Every scan of IVF lists gets the same answer, since they share the centres.
  bool scans_codes(const QueryJob& job, std::size_t probes) const {
    if (!may_scan_codes(data_)) return false;
    if (graph_.edges.entries != nullptr) return beam_codes_ != nullptr;
    return probes > 0 || job.queries.shape().rows >= kLeastCodedQueries;
  }

  const Codes& codes(Workers& workers) {
    return codes_.get(workers.progress(), [&](auto& slot) { slot.emplace(data_, workers); });
  }

  const Placement& placement(CpuSearch& search) {
    Scoring& scoring = search.scoring();
    Progress& progress = scoring.workers.progress();
    const ScoreForm& form = search.ivf_form();
    const Centres& centres =
        centres_.get(progress, [&](auto& slot) { slot.emplace(data_, form, kmeans_, scoring); });
    return placement_.get(
        progress, [&](auto& slot) { slot.emplace(data_, form.targets(), centres, 1, scoring); });
  }

  Dataset data_;
  SearchGraph graph_;
  KmeansParams kmeans_;
  bool may_index_;
  const Codes* beam_codes_ = nullptr;  ///< null if they cannot steer a beam search
  double pair_cost_ = 1;
  /// What only some searches need.
  Lazy<Codes> codes_;
  Lazy<std::optional<Coarseness>> coarseness_;
  Lazy<bool> has_norms_;
  Lazy<Centres> centres_;
  Lazy<Placement> placement_;
  Lazy<double> expected_pairs_;
  Lazy<double> measured_pairs_;
  Lazy<std::unique_ptr<ExactIndex>> exact_index_;
};

}  // namespace

std::unique_ptr<DeviceIndex> load_index(const DeviceIndexJob& job, const Kernels& kernels,
                                        const Settings& settings) {
  if (job.complete) job.complete(row_lengths(job.source, job.workers));
  return std::make_unique<CpuIndex>(job, kernels, settings);
}

}  // namespace warpknn::cpu
