#include "cpu/search/device_index.h"

#include <chrono>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "core/base/loops.h"
#include "cpu/data/int8_codes.h"
#include "cpu/data/query_rows.h"
#include "cpu/knn/scan_stages.h"
#include "cpu/search/beam_search.h"

namespace warpknn::cpu {
namespace {

/// The IVF lists of the targets, made when they are first needed.
class LazyIvfLists {
 public:
  LazyIvfLists(const Dataset& data, const KmeansParams& kmeans) : data_(data), kmeans_(kmeans) {}

  /// If this is interrupted, the next call resumes at the step that was cut short.
  const Placement& get(Scoring& scoring) {
    // The other lane of a batched scan may be making them, and only R's thread can see an
    // interrupt.
    std::unique_lock<std::mutex> lock(mutex_, std::defer_lock);
    while (!lock.try_lock()) {
      scoring.workers.progress().update(0);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    if (!centres_) centres_.emplace(data_, kmeans_, scoring);
    if (!placement_) placement_.emplace(data_, *centres_, 1, scoring);
    return *placement_;
  }

 private:
  const Dataset& data_;
  KmeansParams kmeans_;
  std::mutex mutex_;
  std::optional<Centres> centres_;
  std::optional<Placement> placement_;
};

std::vector<Row> allowed_rows(const std::uint8_t* allowed, std::size_t rows) {
  std::vector<Row> passing = count_up(rows);
  if (allowed == nullptr) return passing;
  std::size_t count = 0;
  for (Row row = 0; row < rows; ++row) {
    passing[count] = row;
    count += allowed[row] != 0 ? 1 : 0;
  }
  passing.resize(count);
  return passing;
}

class CpuSearch final : public ScanStages<IvfScan, KnnScan, QueryRows> {
 public:
  /// Starts with one IVF list.
  CpuSearch(const QueryJob& job, const Dataset& data)
      : ScanStages(job.output, job.workers, job.queries, data, job.workers) {
    std::vector<Row> rows = allowed_rows(job.allowed, data.rows());
    state().targets = {{0, static_cast<Row>(rows.size())}, std::move(rows)};
  }

  void sort_into(LazyIvfLists& ivf_lists, std::size_t probes) {
    const Placement& placement = ivf_lists.get(state());
    state().place_queries(placement.centres(), probes);
    state().target_ivf_lists = &placement;
    state().targets = placement.group_by_own_list(state().targets.members);
  }
};

class CpuIndex final : public DeviceIndex {
 public:
  CpuIndex(const DeviceIndexJob& job, const Kernels& kernels)
      : data_({job.source, job.sample_statistics, job.workers}, kernels, Storage::in_place),
        graph_(job.graph),
        ivf_lists_(data_, job.kmeans) {
    // Codes are dense, and a sparse row is about as quick to score as they are. They score in l2.
    if (graph_.edges.entries != nullptr && data_.table().sparse == nullptr &&
        data_.table().norm == Norm::l2 && Codes::can_rank(data_, graph_.edges, job.workers)) {
      codes_.emplace(data_, job.workers);
    }
  }

  Scaling scaling() const override { return data_.scaling(); }

  std::unique_ptr<IvfScan> scan(const QueryJob& job, std::size_t probes) override {
    auto search = std::make_unique<CpuSearch>(job, data_);
    if (probes > 0) search->sort_into(ivf_lists_, probes);
    return search;
  }

  void beam_search(const QueryJob& job, const BeamSearch& beam_search) override {
    cpu::beam_search({data_, graph_, codes_ ? &*codes_ : nullptr}, job, beam_search);
  }

 private:
  Dataset data_;
  SearchGraph graph_;
  LazyIvfLists ivf_lists_;
  std::optional<Codes> codes_;
};

}  // namespace

std::unique_ptr<DeviceIndex> load_index(const DeviceIndexJob& job, const Kernels& kernels) {
  return std::make_unique<CpuIndex>(job, kernels);
}

}  // namespace warpknn::cpu
