#include "cpu/backend.h"

#include "core/errors.h"
#include "cpu/cells.h"
#include "cpu/descent.h"
#include "cpu/direct.h"
#include "cpu/graph_state.h"
#include "cpu/probe.h"
#include "cpu/scan.h"
#include "cpu/simd/kernels.h"
#include "cpu/tuning.h"

namespace warpknn::cpu {
namespace {

class CpuEngine final : public GraphEngine {
 public:
  CpuEngine(const GraphJob& job, const Kernels& kernels) : state_(job, kernels) {}

  std::vector<Row> cluster(const Clustering& clustering) override {
    return cells_.emplace(state_.data, clustering, state_.scorers).starts();
  }

  void reset_lists(std::size_t width) override {
    state_.lists.reshape({state_.data.rows(), width});
    for_each_row(state_.workers, {state_.data.rows(), rows_per_item(width)},
                 [&](Row row, Worker) { state_.lists.clear(row); });
  }

  void probe(std::size_t rank) override { cpu::probe(state_, *cells_, rank); }

  void fill_randomly(std::uint64_t seed) override { cpu::fill_randomly(state_, seed); }

  std::size_t descend(std::uint64_t seed) override { return cpu::descend(state_, seed); }

  std::vector<std::uint8_t> needed_cells() override {
    return cells_->needs(state_.lists, state_.answers.others() - 1);
  }

  std::vector<Row> answer_from_lists(const std::vector<Row>& rows, std::size_t depth) override {
    PerWorker<std::vector<Row>> unusable(state_.workers);
    const Pieces pieces(rows.size(), rows_per_item(depth * (state_.data.cols() + kMaxLanes)));
    for_each_row(state_.workers, pieces, [&](Row i, Worker worker) {
      if (!answer_from_list(rows[i], depth, worker)) unusable[worker].push_back(rows[i]);
    });
    return sorted_rows(unusable);
  }

  std::vector<Row> answer_by_scan(const ScanPlan& plan, std::size_t width) override {
    return cpu::answer_by_scan(state_, *cells_, plan, width);
  }

  void answer_directly(const ScanPlan& plan) override { cpu::answer_directly(state_, plan); }

  std::vector<double> distances(const std::vector<Row>& rows) override {
    return state_.answers.distances(rows);
  }

  void finish() override { state_.answers.write_self(); }

 private:
  /// False if the answer is unusable.
  bool answer_from_list(Row row, std::size_t depth, Worker worker) {
    const Span<Candidate> list = state_.lists[row].slice(0, depth);
    if (!list[state_.answers.others() - 1].exists()) return false;
    const double distance = state_.rerankers[worker].answer(row, list);
    return !state_.data.errors().blurs(state_.data.norm(row), list.back(), distance);
  }

  GraphState state_;
  std::optional<Cells> cells_;
};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const Kernels& kernels) : kernels_(kernels) {}

  std::string name() const override { return "cpu"; }

  DeviceTraits traits() const override { return kTraits; }

  std::unique_ptr<GraphEngine> load(const GraphJob& job) override {
    return std::make_unique<CpuEngine>(job, kernels_);
  }

 private:
  const Kernels& kernels_;
};

}  // namespace

std::vector<std::string> simd_levels() {
  std::vector<std::string> levels;
  for (const Kernels* kernels : usable_kernels()) levels.emplace_back(kernels->level);
  return levels;
}

std::unique_ptr<Backend> open(const std::optional<std::string>& simd_level) {
  const std::vector<const Kernels*> usable = usable_kernels();
  if (!simd_level) return std::make_unique<CpuBackend>(*usable.back());
  std::string choices;
  for (const Kernels* kernels : usable) {
    if (*simd_level == kernels->level) return std::make_unique<CpuBackend>(*kernels);
    choices += (choices.empty() ? "\"" : ", \"") + std::string(kernels->level) + "\"";
  }
  throw DeviceError("This machine cannot run the SIMD level \"" + *simd_level +
                    "\". Choose one of " + choices + ".");
}

}  // namespace warpknn::cpu
