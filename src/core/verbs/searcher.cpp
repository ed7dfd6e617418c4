#include "core/verbs/searcher.h"

#include <algorithm>
#include <utility>

#include "core/backend/memory.h"
#include "core/base/errors.h"
#include "core/base/loops.h"
#include "core/ivf/kmeans.h"
#include "core/metric/underflow.h"
#include "core/search/calibrate.h"
#include "core/search/mips_search.h"
#include "core/search/planner.h"

namespace warpknn {
namespace {

/// Fewer queries than this measure every copy sooner than the copies are found.
constexpr std::size_t kLeastCopyQueries = 16;
/// A subset of an index that takes no more than this is loaded without asking what the device has
/// free, which would take about as long again.
constexpr std::size_t kUnplannedBytes = std::size_t{8} << 20;

}  // namespace

Searcher::Searcher(Backend& backend, const Index& index, Workers& workers) try
    : removed_(index.removed),
      live_(live_index(index.linked(), workers)),
      index_(live_.index),
      space_(index_.rows, index.metric, workers, UnevenNorms::allow),
      parts_kind_(index_.rows.is_sparse() ? Parts::for_one_search : Parts::kept) {
  load(backend, Role::index, workers);
  find_copies(workers);
} catch (const InputError&) {
  throw FormatError("Its rows hold a value that cannot be searched.");
}

Searcher::Searcher(const Searcher& other, const Index& index, std::vector<Row> rows,
                   Workers& workers) try
    : live_(live_subset(index, std::move(rows))),
      index_(live_.index),
      space_(index_.rows, index.metric, workers, UnevenNorms::allow) {
  // These rows have a MIPS transform of their own, to which every query is scaled.
  if (!space_.mips_rows() && other.rows() > 0)
    stats_ = borrow_statistics(other.stats_, other.scaling_);
  load(*other.backend_->clone(), Role::block, workers);
  if (!space_.mips_rows() && this->rows() == 0) scaling_ = other.scaling_;
} catch (const InputError&) {
  throw FormatError("Its rows hold a value that cannot be searched.");
}

Searcher::Searcher(Backend& backend, const OneOff& job, Workers& workers)
    : space_(SearchSpace::Incomplete{}, job.data, job.metric, workers),
      parts_kind_(job.are_strays ? Parts::none : Parts::for_one_search) {
  const CompleteRows complete = [&](const std::vector<double>& lengths) {
    const double* extras = space_.mips_rows()->complete(lengths, UnevenNorms::refuse, workers);
    stats_ = sample_statistics(space_.source(), space_.metric(), workers);
    return extras;
  };
  load(backend, job.queries >= kLeastBatch ? Role::index : Role::block, workers,
       space_.mips_rows() ? complete : nullptr);
  if (job.queries >= kLeastCopyQueries) find_copies(workers);
}

void Searcher::find_copies(Workers& workers) {
  if (is_loaded() && stats_.has_copies) copies_ = LargeGroups(space_.source(), workers);
}

void Searcher::load(Backend& backend, Role role, Workers& workers, CompleteRows complete) {
  workers.progress().enter("loading");
  const Source& source = space_.source();
  const std::size_t rows = source.shape().rows;
  device_ = backend.name();
  traits_ = backend.traits().in_norm(norm_of(space_.metric()));
  backend_ = backend.clone();
  if (rows == 0) {
    // Queries are still checked, which takes a scaling.
    scaling_ = {space_.metric(), static_cast<std::uint32_t>(source.shape().cols)};
    return;
  }
  if (role == Role::index) kmeans_ = plan_kmeans(rows, 1, traits_, index_.seed);

  const auto bytes = [&](ValueType type) {
    return rows * backend.row_bytes(Workload::of(role, source, type, index_.graph.edges.width));
  };
  const bool is_subset = role == Role::block && !live_.numbers.empty();
  const bool is_planned = !is_subset || bytes(ValueType::float64) > kUnplannedBytes;
  // Loaded rows must leave room for two chunks of queries at a time.
  const std::size_t usable = is_planned ? MemoryPlan(backend).usable(2) / 4 * 3 : SIZE_MAX;
  const bool fits_as_doubles = bytes(ValueType::float64) <= usable;
  if (complete && (source.is_sparse() || !fits_as_doubles))
    std::exchange(complete, nullptr)(row_lengths(space_.original_rows(), workers));
  if (!complete && stats_.centre.empty())
    stats_ = sample_statistics(source, space_.metric(), workers);
  if (!fits_as_doubles) scaling_ = scan_statistics(source, stats_, workers);
  bytes_ = bytes(stats_.type);
  // Parts that are kept load all the rows a second time.
  if (parts_kind_ == Parts::kept && bytes_ > usable / 2) parts_kind_ = Parts::for_one_search;
  if (bytes_ > usable) return MemoryPlan(backend).require_all_memory(bytes_);
  if (space_.mips_rows() && index_.graph.edges.entries != nullptr) {
    for (const Row row : extreme_rows(index_.rows, stats_.centre, workers))
      index_.graph.entries.push_back(row);
  }
  device_index_ =
      backend.load(DeviceIndexJob{source, stats_, kmeans_, index_.graph, workers, complete});
  scaling_ = device_index_->scaling();
}

Targets Searcher::targets() const {
  return {*device_index_, traits_, space_.source().shape(), kmeans_, hit_factor(), &copies_};
}

double Searcher::hit_factor() const {
  // A transformed distance is mostly the sphere's radius, so only rounding may be forgiven in it.
  const double rounding = static_cast<double>(space_.source().shape().cols + 16) * 0x1p-52;
  return space_.mips_rows() ? 1 + rounding : kHitFactor;
}

QueryForm Searcher::query_form() const {
  QueryForm form{scaling_, std::nullopt};
  if (space_.mips_rows()) form.mips_radius = space_.mips_rows()->radius();
  return form;
}

SearchCase Searcher::case_of(const QueryJob& job, const SearchRequest& request,
                             std::size_t passing) const {
  const auto calibrated = [this, &job]() -> const Calibration& { return calibration(job.workers); };
  const double share = static_cast<double>(passing) / static_cast<double>(rows());
  Targets scanned = targets();
  scanned.traits = traits_.with_pair_cost(device_index_->pair_cost(job));
  return {scanned, index_, calibrated, request, share, space_.original_rows().shape().cols};
}

SearchReport Searcher::route(const QueryJob& job, const SearchRequest& request, std::size_t passing,
                             CloseRows close_rows) const {
  const bool may_divide = close_rows == CloseRows::separate;
  if (may_divide) {
    if (const auto separated = search_separated(job, request, passing)) return *separated;
  }
  if (!is_loaded()) return batch_rows(job, request);
  SearchCase given = case_of(job, request, passing);
  if (may_divide) given.targets.search_parts = exact_search_of_parts();
  return must_batch(job, request.method) && !would_use_graph(given, job)
             ? batch_queries(job, request, passing)
             : run_cheapest(given, job);
}

SearchReport Searcher::answer_products(const SearchInputs& pairs, const QueryJob& job,
                                       const SearchRequest& request, std::size_t passing) const {
  const ReferenceSearch reference{pairs, job.allowed, job.output, job.workers};
  const double radius = space_.mips_rows()->radius();
  const ProductJob holding{pairs, radius, first_proposals(reference), job.workers};
  const std::unique_ptr<HeldQueries> held =
      is_loaded() ? device_index_->hold(holding) : std::make_unique<HeldQueries>(holding);
  QueryForm form = query_form();
  form.held = held.get();
  const Queries queries(pairs.queries, form);
  const auto propose = [&](const Queries& some, const SearchRequest& asked, GraphOutput output) {
    return route({some, job.allowed, output, job.workers}, asked, passing, CloseRows::leave);
  };
  const bool uses_graph = is_loaded() && would_use_graph(case_of(job, request, passing), job);
  return search_products(
      {radius, reference, queries, *held, passing, uses_graph, traits_.leaves_host_idle, propose},
      request);
}

SearchReport Searcher::search(const SearchCall& call) const {
  std::vector<std::uint8_t> allowed;
  std::size_t passing = rows();
  if (call.request.filter != nullptr) {
    allowed = live_.mask_of(*call.request.filter, rows());
    passing = std::count(allowed.begin(), allowed.end(), 1);
  }

  const SparseByRow by_row(call.queries, call.workers);
  const Queries queries(by_row.source(), query_form());
  QueryJob job{queries, allowed.empty() ? nullptr : allowed.data(), call.output, call.workers};
  job.output.k = std::min(call.output.k, passing);
  const SearchInputs pairs{by_row.source(), space_.original_rows(), call.own};
  SearchReport report;
  call.workers.progress().enter("reading queries");
  try {
    if (job.output.k == 0 || queries.shape().rows == 0) {
      read_all(queries, call.workers);
    } else if (space_.mips_rows()) {
      report = answer_products(pairs, job, call.request, passing);
    } else {
      report = route(job, call.request, passing, CloseRows::separate);
      refuse_underflow({pairs, job.allowed, job.output, job.workers}, scaling_);
    }
  } catch (const Queries::Invalid& invalid) {
    queries.reject(invalid, call.workers);
  }
  live_.restore_answers(job.output.idx, job.output.k * queries.shape().rows, call.workers);
  report.columns = job.output.k;
  return report;
}

const Calibration& Searcher::calibration(Workers& workers) const {
  if (!index_.calibration.figures.empty()) return index_.calibration;
  std::shared_ptr<const Calibration> known = std::atomic_load(&measured_);
  if (known) return *known;
  // No lock is held, since a progress callback may search this index too. Callers that measure at
  // once get the same figures, and the first to finish stores them.
  Targets solved = targets();
  solved.search_parts = exact_search_of_parts();
  const auto measured = std::make_shared<const Calibration>(calibrate_beams(
      {solved, index_.rows, index_.metric, query_form(), index_.graph.edges.width, workers}));
  return std::atomic_compare_exchange_strong(&measured_, &known, measured) ? *measured : *known;
}

}  // namespace warpknn
