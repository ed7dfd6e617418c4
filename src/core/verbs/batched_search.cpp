// The searches of a Searcher whose rows, or whose queries, do not fit on the device together.
#include <algorithm>
#include <vector>

#include "core/base/loops.h"
#include "core/base/row_sets.h"
#include "core/batched/list_search.h"
#include "core/search/planner.h"
#include "core/verbs/searcher.h"
#include "core/verbs/separated_report.h"

namespace warpknn {
namespace {

/// How many queries like the job's the device can search for at once, beside the loaded rows.
std::size_t fitting_queries(const Backend& backend, const QueryJob& job) {
  const MemoryPlan memory(backend);
  // The host also holds their answers.
  const std::size_t bytes =
      memory.is_host() ? std::min(memory.usable(1) / 2, kHostQueryBytes) : memory.usable(1);
  return memory.rows_in(bytes, Workload::queries(job.queries.shape(), job.output.k));
}

}  // namespace

bool Searcher::must_batch(const QueryJob& job, SearchMethod method) const {
  const Shape shape = job.queries.shape();
  const std::size_t bytes =
      shape.rows * backend_->row_bytes(Workload::queries(shape, job.output.k));
  // A beam search never holds many queries at once, and a few fit without asking the device.
  constexpr std::size_t kFewBytes = std::size_t{1} << 20;
  if (method == SearchMethod::cagra || bytes <= kFewBytes) return false;
  const MemoryPlan memory(*backend_);
  const bool swells = job.queries.is_sparse() && !keeps_zeros(scaling_.metric);
  return !memory.fits(bytes) || (memory.is_host() && swells && bytes > kHostQueryBytes);
}

bool Searcher::search_by_exact_index(const QueryJob& job) const {
  const Source& source = space_.source();
  const std::size_t neighbours = job.queries.shape().rows * job.output.k;
  if (!backend_->prefers_exact_index({source, space_.metric(), neighbours, job.workers}))
    return false;
  const auto most_pairs = static_cast<double>(rows());
  if (is_loaded()) return device_index_->search_by_exact_index(job, most_pairs);
  return backend_->load(DeviceIndexJob{source, stats_, {}, {}, job.workers})
      ->search_by_exact_index(job, most_pairs);
}

bool Searcher::may_approximate(const SearchRequest& request) const {
  return allows_approximation(request, space_.original_rows().shape().cols, space_.metric());
}

SearchReport Searcher::batch_rows(const QueryJob& job, const SearchRequest& request) const {
  if (request.method == SearchMethod::cagra) MemoryPlan(*backend_).refuse(bytes_, 1);
  if (search_by_exact_index(job)) return {};
  const Shape shape = job.queries.shape();
  const std::vector<Row> allowed = allowed_rows(job.allowed, rows());
  ListSearchPlan plan(*backend_, {allowed.size(), shape, job.output.k}, false, job.workers);
  job.workers.progress().enter("scanning");
  Nearest nearest({shape.rows, job.output.k}, job.workers);
  ListSearchJob lists{plan,    space_.source(), stats_,  scaling_,
                      allowed, job.queries,     nearest, job.workers};
  // An index that does not fit is searched exactly.
  if (may_approximate(request) && index_.graph.edges.entries == nullptr)
    lists.target = request.recall;
  lists.hit_factor = hit_factor();
  const ListSearchReport found = search_lists(lists, nullptr);
  nearest.write(job.output, job.workers);

  SearchReport report;
  report.method = found.is_exact ? SearchMethod::exact : SearchMethod::ivf_lists;
  report.recall = found.recall;
  report.exact_rows = found.exact_rows;
  report.probes = found.probes;
  report.streamed = true;
  return report;
}

SearchReport Searcher::batch_queries(const QueryJob& job, const SearchRequest& request,
                                     std::size_t passing) const {
  if (search_by_exact_index(job)) return {};
  const Shape shape = job.queries.shape();
  const std::size_t fitting = fitting_queries(*backend_, job);
  SearchReport report;
  if (may_approximate(request) && is_big_batch(targets(), fitting / 2)) {
    report = search_in_batches(job, request, passing, ceil_div(shape.rows, fitting));
  } else {
    BatchedScan batched_scan(*backend_, Workload::queries(shape, job.output.k), job.workers,
                             shape.rows * job.output.k * sizeof(Neighbour));
    job.workers.progress().enter("scanning");
    Nearest nearest({shape.rows, job.output.k}, job.workers);
    batched_scan.scan(targets(), job.allowed, {job.queries, count_up(shape.rows), nearest});
    nearest.write(job.output, job.workers);
  }
  report.streamed = true;
  return report;
}

SearchReport Searcher::search_in_batches(const QueryJob& job, const SearchRequest& request,
                                         std::size_t passing, std::size_t batches) const {
  const std::size_t count = job.queries.shape().rows;
  ReportOfParts<SearchReport> report(count);
  for (std::size_t batch = 0; batch < batches; ++batch) {
    // Hashing deals the queries out, so that each batch has its share of the outliers.
    std::vector<Row> numbers;
    for (std::size_t first = 0; first < count; first += batches) {
      const std::size_t query = first + (mix(0, first) % batches + batch) % batches;
      if (query < count) numbers.push_back(static_cast<Row>(query));
    }
    replace_answers(
        job.output, count, numbers, search_subset(job, numbers, [&](const QueryJob& some) {
          report.add(run_cheapest(case_of(some, request, passing), some), numbers.size());
        }));
  }
  return report.whole();
}

}  // namespace warpknn
