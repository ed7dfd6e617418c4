#include "cuda/backend.h"

#include "cuda/base/footprint.cuh"
#include "cuda/graph/snn.cuh"
#include "cuda/index/optimise.cuh"
#include "cuda/knn/nn_descent.cuh"
#include "cuda/knn/scan_stages.cuh"
#include "cuda/search/device_index.cuh"
#include "cuda/tuning.cuh"

namespace warpknn::cuda {
namespace {

class CudaDataset final : public DeviceDataset, public ScanStages<GraphScan, DescentScan> {
 public:
  CudaDataset(const Settings& settings, const GraphJob& job)
      : ScanStages(settings, job.output, job.workers),
        data_(load_dataset(context(), {job.source, job.sample_statistics, job.workers})) {}

  Scaling scaling() const override { return data_.scaling; }

  GraphScan& partition(const KmeansParams& kmeans) override {
    ivf_lists_ = cuda::build_ivf_lists(context(), data_, kmeans);
    return *this;
  }

  void fill_randomly(std::uint64_t seed) override {
    cuda::fill_randomly(context(), data_.reduced.view(), lists(), seed);
    context().wait();
  }

  std::size_t descend(std::uint64_t seed) override {
    return cuda::descend(context(), data_.reduced.view(), lists(), seed);
  }

  std::vector<Row> optimise_graph(ListView<Row> edges) override {
    return cuda::optimise_graph(context(), workers(), data_, lists(), edges);
  }

 private:
  ScanState state() const override {
    return {{data_, data_, data_.reduced.view()}, ivf_lists_, ivf_lists_.assignments, lists()};
  }

  Dataset data_;
  IvfLists ivf_lists_;
};

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(const Settings& settings) : settings_(settings) {}

  std::string name() const override { return "cuda:" + std::to_string(settings_.device); }
  DeviceTraits traits() const override { return tuning::traits(); }
  std::unique_ptr<Backend> clone() const override { return std::make_unique<CudaBackend>(*this); }
  std::optional<DeviceMemory> memory() const override { return device_memory(settings_); }
  std::size_t row_bytes(const Workload& workload) const override {
    return cuda::row_bytes(workload);
  }

  std::unique_ptr<DeviceDataset> load(const GraphJob& job) override {
    return std::make_unique<CudaDataset>(settings_, job);
  }

  std::unique_ptr<DeviceIndex> load(const DeviceIndexJob& job) override {
    return load_index(settings_, job);
  }

  std::unique_ptr<SnnCounter> load(const SnnJob& job) override { return load_snn(settings_, job); }

 private:
  Settings settings_;
};

}  // namespace

std::unique_ptr<Backend> open(const Settings& settings) {
  require_device(settings.device);
  return std::make_unique<CudaBackend>(settings);
}

}  // namespace warpknn::cuda
