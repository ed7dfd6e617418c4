#include "cuda/search/device_index.cuh"

#include <optional>

#include "cuda/base/footprint.cuh"
#include "cuda/knn/engine.cuh"
#include "cuda/search/beam_search.cuh"

namespace warpknn::cuda {
namespace {

/// Finished and never written again, so any stream may read it.
struct Loaded {
  Loaded(const Settings& settings, const ReferenceJob& job)
      : settings(settings),
        context(settings),
        data(load_dataset(context, {job.source, job.preview, job.workers})) {
    context.watch(&job.workers.progress());
    Clustering clustering = job.clustering;
    clustering.probes = 1;
    if (clustering.cells > 1) cells = cluster(context, data, clustering);
    if (job.graph.edges.entries != nullptr)
      graph = load_graph(context, job.workers, data, job.graph);
    context.wait();
    context.watch(nullptr);
    context.trim();
  }

  /// The filter rows with `masked` as their bias, unless that is empty.
  FilterRows allowing(const Buffer<float>& masked) const {
    FilterRows rows = data.filter.view();
    if (masked.size() > 0) rows.bias = masked.data();
    return rows;
  }

  Buffer<float> mask(Context& caller, const QueryJob& job) const {
    return job.allowed != nullptr ? mask_bias(caller, data, job.allowed) : Buffer<float>();
  }

  Settings settings;
  Context context;
  Dataset data;
  Cells cells;
  DeviceGraph graph;
};

class CudaSearch final : public Scanning<SearchEngine> {
 public:
  CudaSearch(const Loaded& loaded, const QueryJob& job, std::size_t probes)
      : Scanning(loaded.settings, job.output, job.workers),
        loaded_(loaded),
        masked_(loaded.mask(context(), job)),
        queries_(load_queries(context(), job, loaded.data)),
        seeded_(probes > 0) {
    if (probes > 0) homes_ = assign(context(), queries_, loaded.cells.centres.view(), probes);
  }

  /// Walks the queries as they arrive, and writes the output.
  CudaSearch(const Loaded& loaded, const QueryJob& job, const Walk& walk)
      : Scanning(loaded.settings, job.output, job.workers),
        loaded_(loaded),
        masked_(loaded.mask(context(), job)) {
    make_lists({job.queries.shape().rows, job.output.k});
    const BulkWalk bulk(context(), {loaded.data, loaded.graph, loaded.allowing(masked_), job, walk},
                        {answers(), lists()});
    queries_ = load_queries(context(), job, loaded.data, bulk.consumer(context().queue()));
    finish();
  }

  CellMap cells() const override {
    if (!homes_.starts.empty()) return {loaded_.cells.homes.starts, homes_.starts, {}};
    return {{0, static_cast<Row>(loaded_.data.shape.rows)},
            {0, static_cast<Row>(queries_.shape.rows)},
            {}};
  }

 private:
  Visit visit() const override {
    return {{queries_, loaded_.data, loaded_.allowing(masked_)}, loaded_.cells, homes_, lists()};
  }

  bool may_sift() const override { return seeded_ && Scanning::may_sift(); }

  const Loaded& loaded_;
  Buffer<float> masked_;
  Dataset queries_;
  Homes homes_;
  bool seeded_ = true;
};

class CudaReference final : public Reference {
 public:
  CudaReference(const Settings& settings, const ReferenceJob& job)
      : loaded_(std::make_unique<Loaded>(settings, job)) {}

  ~CudaReference() override {
    // The memory is the parent's, and a forked child may make no CUDA call.
    if (inventory().status == Status::forked) static_cast<void>(loaded_.release());
  }

  Frame frame() const override { return loaded_->data.frame; }

  std::unique_ptr<SearchEngine> scan(const QueryJob& job, std::size_t probes) override {
    return std::make_unique<CudaSearch>(*loaded_, job, probes);
  }

  void walk(const QueryJob& job, const Walk& walk) override {
    const bool mailed = is_mailed(job, walk);
    // A context costs a good part of a single query's time, and dismisses a resident kernel.
    std::optional<Context> context;
    Buffer<float> masked;
    if (!mailed || job.allowed != nullptr) {
      masked = loaded_->mask(context.emplace(loaded_->settings), job);
      context->wait();
    }
    const WalkJob task{loaded_->data, loaded_->graph, loaded_->allowing(masked), job, walk};
    if (mailed) {
      walk_by_mail(loaded_->context.queue(), task);
    } else {
      walk_in_bulk(*context, task);
    }
  }

  std::unique_ptr<SearchEngine> walk_and_keep(const QueryJob& job, const Walk& walk) override {
    if (is_mailed(job, walk) || !can_keep(job)) return Reference::walk_and_keep(job, walk);
    return std::make_unique<CudaSearch>(*loaded_, job, walk);
  }

 private:
  static bool is_mailed(const QueryJob& job, const Walk& walk) {
    const bool few = job.queries.shape().rows <= tuning::kMailedQueries;
    return walk.hidden == nullptr && (few || walk.persistent || walk.blocks == Blocks::multi);
  }

  /// Whether the queries can stay on the device, and leave room for the scans of their audit.
  bool can_keep(const QueryJob& job) const {
    const Shape shape = job.queries.shape();
    const std::size_t bytes =
        shape.rows * row_bytes({Role::queries, shape.cols, false, job.output.k});
    if (bytes > loaded_->context.scratch_share(tuning::kKeptQueryBytes)) return false;
    const DeviceMemory memory = device_memory(loaded_->settings);
    return bytes + memory.scratch + memory.slack <= memory.free;
  }

  std::unique_ptr<Loaded> loaded_;
};

}  // namespace

std::unique_ptr<Reference> load_reference(const Settings& settings, const ReferenceJob& job) {
  return std::make_unique<CudaReference>(settings, job);
}

}  // namespace warpknn::cuda
