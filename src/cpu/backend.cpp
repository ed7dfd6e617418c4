#include "cpu/backend.h"

#include "core/backend/memory.h"
#include "core/base/errors.h"
#include "core/base/loops.h"
#include "cpu/base/footprint.h"
#include "cpu/graph/snn.h"
#include "cpu/index/optimise.h"
#include "cpu/knn/nn_descent.h"
#include "cpu/knn/scan_stages.h"
#include "cpu/search/device_index.h"
#include "cpu/simd/kernels.h"
#include "cpu/tuning.h"

namespace warpknn::cpu {
namespace {

class CpuDataset final : public DeviceDataset, public ScanStages<GraphScan, DescentScan, Dataset> {
 public:
  CpuDataset(const GraphJob& job, const Kernels& kernels)
      : ScanStages(job.output, job.workers, LoadJob{job.source, job.sample_statistics, job.workers},
                   kernels, Storage::copied) {}

  Scaling scaling() const override { return state().data.scaling(); }

  GraphScan& partition(const KmeansParams& kmeans) override {
    state().place_queries(centres_.emplace(state().data, kmeans, state()), kmeans.probes);
    state().target_ivf_lists = &*state().query_ivf_lists;
    state().targets = {state().query_starts, count_up(state().data.rows())};
    return *this;
  }

  void fill_randomly(std::uint64_t seed) override { cpu::fill_randomly(state(), seed); }

  std::size_t descend(std::uint64_t seed) override { return cpu::descend(state(), seed); }

  std::vector<Row> optimise_graph(ListView<Row> edges) override {
    return cpu::optimise_graph(state(), edges);
  }

 private:
  std::optional<Centres> centres_;
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(const Kernels& kernels, std::optional<std::size_t> memory_limit)
      : kernels_(kernels), memory_limit_(memory_limit) {}

  std::string name() const override { return "cpu"; }

  std::unique_ptr<Backend> clone() const override { return std::make_unique<CpuBackend>(*this); }

  DeviceTraits traits() const override { return kTraits; }

  std::optional<DeviceMemory> memory() const override { return host_memory(memory_limit_); }

  std::size_t row_bytes(const Workload& workload) const override {
    return cpu::row_bytes(workload);
  }

  std::unique_ptr<DeviceDataset> load(const GraphJob& job) override {
    return std::make_unique<CpuDataset>(job, kernels_);
  }

  std::unique_ptr<DeviceIndex> load(const DeviceIndexJob& job) override {
    return load_index(job, kernels_);
  }

  std::unique_ptr<SnnCounter> load(const SnnJob& job) override {
    const MemoryPlan memory(*this);
    if (!memory.fits(snn_bytes(job))) memory.refuse(snn_bytes(job), 1);
    return load_snn(job);
  }

 private:
  const Kernels& kernels_;
  std::optional<std::size_t> memory_limit_;
};

}  // namespace

std::vector<std::string> simd_levels() {
  std::vector<std::string> levels;
  for (const Kernels* kernels : usable_kernels()) levels.emplace_back(kernels->level);
  return levels;
}

std::unique_ptr<Backend> open(const std::optional<std::string>& simd_level,
                              std::optional<std::size_t> memory_limit) {
  const std::vector<const Kernels*> usable = usable_kernels();
  if (!simd_level) return std::make_unique<CpuBackend>(*usable.back(), memory_limit);
  for (const Kernels* kernels : usable) {
    if (*simd_level == kernels->level) return std::make_unique<CpuBackend>(*kernels, memory_limit);
  }
  throw DeviceError("This machine cannot run the SIMD level " + *simd_level + ".");
}

}  // namespace warpknn::cpu
