#include "cuda/backend.h"

#include "cuda/cells.cuh"
#include "cuda/descent.cuh"
#include "cuda/download.cuh"
#include "cuda/exact.cuh"
#include "cuda/rerank.cuh"
#include "cuda/scan.cuh"
#include "cuda/tuning.cuh"

namespace warpknn::cuda {
namespace {

class Engine final : public GraphEngine {
 public:
  Engine(const Settings& settings, const GraphJob& job)
      : context_(settings),
        job_(job),
        data_(load_dataset(context_, job)),
        answers_(context_, data_.shape.rows * job.output.others()) {}

  std::vector<Row> cluster(const Clustering& clustering) override {
    cells_ = cuda::cluster(context_, data_, clustering);
    return cells_.starts;
  }

  void reset_lists(std::size_t width) override {
    lists_ = {};
    lists_ = CandidateLists(context_, {data_.shape.rows, width});
    context_.wait();
  }

  void probe(std::size_t rank) override {
    cuda::probe(context_, data_, cells_, lists_.view(), rank);
    context_.wait();
    job_.workers.progress().update(1);
  }

  void fill_randomly(std::uint64_t seed) override {
    cuda::fill_randomly(context_, data_.filter.view(), lists_.view(), seed);
    context_.wait();
  }

  std::size_t descend(std::uint64_t seed) override {
    return cuda::descend(context_, data_.filter.view(), lists_.view(), seed);
  }

  std::vector<std::uint8_t> needed_cells() override {
    return cuda::needed_cells(context_, data_, cells_, lists_.view(), job_.output.others());
  }

  std::vector<Row> answer_from_lists(const std::vector<Row>& rows, std::size_t depth) override {
    const Buffer<Row> positions(context_, rows);
    Rerank job{positions.data(), static_cast<std::uint32_t>(rows.size()), lists_.view()};
    job.lists_by_row = true;
    job.depth = depth;
    job.answers = answers();
    job.doubt = Doubt::blurred;
    return rerank(context_, data_, job);
  }

  std::vector<Row> answer_by_scan(const ScanPlan& plan, std::size_t width) override {
    return cuda::answer_by_scan(exact_job(plan), lists_.view(), width);
  }

  void answer_directly(const ScanPlan& plan) override { cuda::answer_directly(exact_job(plan)); }

  std::vector<double> distances(const std::vector<Row>& rows) override {
    return download_distances(context_, data_, answers(), rows);
  }

  void finish() override { download_graph(context_, job_, answers()); }

 private:
  Lists<Neighbour> answers() const {
    return {answers_.data(), static_cast<std::uint32_t>(job_.output.others())};
  }

  ExactJob exact_job(const ScanPlan& plan) {
    return {context_, job_.workers.progress(), data_, plan, answers()};
  }

  Context context_;
  GraphJob job_;
  Dataset data_;
  Buffer<Neighbour> answers_;
  Cells cells_;
  CandidateLists lists_;
};

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(const Settings& settings) : settings_(settings) {}

  std::string name() const override { return "cuda:" + std::to_string(settings_.device); }
  DeviceTraits traits() const override { return tuning::traits(); }

  std::unique_ptr<GraphEngine> load(const GraphJob& job) override {
    return std::make_unique<Engine>(settings_, job);
  }

 private:
  Settings settings_;
};

}  // namespace

std::unique_ptr<Backend> open(const Settings& settings) {
  require_device(settings.device);
  return std::make_unique<CudaBackend>(settings);
}

}  // namespace warpknn::cuda
