#include "cpu/backend.h"

#include "core/backend/memory.h"
#include "core/base/errors.h"
#include "core/base/loops.h"
#include "cpu/base/footprint.h"
#include "cpu/exact_index/exact_index.h"
#include "cpu/graph/leiden.h"
#include "cpu/graph/snn.h"
#include "cpu/index/optimise.h"
#include "cpu/ivf/probe_order.h"
#include "cpu/knn/nn_descent.h"
#include "cpu/knn/scan_stages.h"
#include "cpu/layout/device_layout.h"
#include "cpu/search/device_index.h"
#include "cpu/simd/kernels.h"
#include "cpu/tuning.h"

namespace warpknn::cpu {
namespace {

class CpuDataset final : public DeviceDataset, public ScanStages<GraphScan, DescentScan, Dataset> {
 public:
  CpuDataset(const GraphJob& job, const Kernels& kernels, const Settings& settings)
      : ScanStages(job.output, job.workers, LoadJob{job.source, job.sample_statistics, job.workers},
                   kernels, Storage::ordered),
        output_(job.output),
        scans_only_(settings.scans_only) {}

  Scaling scaling() const override { return state().data.scaling(); }

  bool graph_by_exact_index(double most_pairs) override {
    const Dataset& data = state().data;
    Workers& workers = state().workers;
    if (scans_only_ || !may_have_exact_index(data) || expected_pairs(data, workers) > most_pairs)
      return false;
    return write_graph(*make_exact_index(data, workers), data, output_, most_pairs, workers);
  }

  GraphScan& partition(const KmeansParams& kmeans) override {
    queries().find_norms(state().workers);
    state().answers.keep_together();
    try_codes();
    centres_.emplace(state().data, state().ivf_form, kmeans, state());
    state().place_queries(*centres_, kmeans.probes);
    state().target_ivf_lists = &*state().query_ivf_lists;
    state().targets = {state().query_starts, count_up(state().data.rows())};
    return *this;
  }

  GraphScan& arrange(const std::vector<Row>& order) override {
    queries().find_norms(state().workers);
    queries().reorder(order, state().workers);
    state().targets = {state().query_starts, count_up(order.size())};
    return *this;
  }

  void fill_randomly(std::uint64_t seed) override { cpu::fill_randomly(state(), seed); }

  std::size_t descend(std::uint64_t seed) override { return cpu::descend(state(), seed); }

  void end_descent() override { forget_probes(state()); }

  std::vector<Row> optimise_graph(ListView<Row> edges) override {
    return cpu::optimise_graph(state(), edges);
  }

 private:
  /// A graph takes little more memory than its input, which may leave no room for codes.
  bool has_room_for_codes() const {
    const Dataset& data = state().data;
    return data.is_smaller_than_source() || data.rows() * CodeTable::stride_for(data.cols()) <=
                                                kSpareCodeBytes + data.rows() * kSpareCodeRowBytes;
  }

  void try_codes() {
    if (!may_scan_codes(state().data) || !has_room_for_codes()) return;
    Codes& codes = codes_.emplace(state().data, state().workers);
    if (const auto coarseness = Coarseness::measure(codes, state())) {
      state().use_codes(codes, codes, *coarseness);
    } else {
      codes_.reset();
    }
  }

  GraphOutput output_;
  bool scans_only_;
  std::optional<Codes> codes_;
  std::optional<Centres> centres_;
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(const Kernels& kernels, Settings settings)
      : kernels_(kernels), settings_(std::move(settings)) {}

  std::string name() const override { return "cpu"; }

  std::unique_ptr<Backend> clone() const override { return std::make_unique<CpuBackend>(*this); }

  std::unique_ptr<Backend> clone_beside(std::size_t bytes) const override {
    auto other = std::make_unique<CpuBackend>(*this);
    if (auto& limit = other->settings_.memory_limit) *limit -= std::min(*limit, bytes);
    return other;
  }

  DeviceTraits traits() const override { return kTraits; }

  std::optional<DeviceMemory> memory() const override {
    return host_memory(settings_.memory_limit);
  }

  std::size_t row_bytes(const Workload& workload) const override {
    return cpu::row_bytes(workload);
  }

  std::unique_ptr<DeviceDataset> load(const GraphJob& job) override {
    return std::make_unique<CpuDataset>(job, kernels_, settings_);
  }

  std::unique_ptr<DeviceIndex> load(const DeviceIndexJob& job) override {
    return load_index(job, kernels_, settings_);
  }

  std::unique_ptr<SnnCounter> load(const SnnJob& job) override {
    const MemoryPlan memory(*this);
    if (!memory.fits(snn_bytes(job))) memory.refuse(snn_bytes(job), 1);
    return load_snn(job);
  }

  std::unique_ptr<DeviceLayout> load(const LayoutJob& job) override {
    return load_layout(job, kernels_.lanes);
  }

  std::vector<Row> cluster(const WeightedGraph& graph, const LeidenJob& job) override {
    return cpu::cluster(graph, job);
  }

 private:
  const Kernels& kernels_;
  Settings settings_;
};

const Kernels& kernels_for(const Settings& settings) {
  const std::vector<const Kernels*> usable = usable_kernels();
  if (!settings.simd_level) return *usable.back();
  for (const Kernels* kernels : usable) {
    if (*settings.simd_level == kernels->level) return *kernels;
  }
  throw DeviceError("This machine cannot run the SIMD level " + *settings.simd_level + ".");
}

}  // namespace

std::vector<std::string> simd_levels() {
  std::vector<std::string> levels;
  for (const Kernels* kernels : usable_kernels()) levels.emplace_back(kernels->level);
  return levels;
}

std::unique_ptr<Backend> open(const Settings& settings) {
  return std::make_unique<CpuBackend>(kernels_for(settings), settings);
}

}  // namespace warpknn::cpu
