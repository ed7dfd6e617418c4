// What the workers of shards call to sort rows into IVF lists (core/batched/routing.h).
//
// Each export takes some rows as `data`, and a `job` with the `metric` that compares rows with
// centres. Centres lie one after another, in the form that the core searches. Row and list numbers
// count from 1 on R's side.
#include <Rcpp/Lightest>

#include <cmath>
#include <cstddef>
#include <vector>

#include "backends.h"
#include "core/base/loops.h"
#include "core/batched/routing.h"
#include "core/data/row_blocks.h"
#include "glue/errors.h"
#include "glue/monitor.h"
#include "glue/places.h"
#include "glue/settings.h"

namespace warpknn::r {
namespace {

/// Returns `use(router, rows)` for `job$centres`, where `rows` are the data as queries.
template <typename Use>
Rcpp::RObject with_router(const Rcpp::List& data, const Rcpp::List& job, const Rcpp::List& runtime,
                          Use use) {
  return value_or_failure([&] {
    Session session(runtime);
    Workers& workers = session.workers;
    const auto source = open_rows(data, job["metric"], workers);
    const Shape shape = source->shape();
    const auto centres = Rcpp::as<std::vector<double>>(job["centres"]);
    const IndexRows view(centres.data(), {centres.size() / shape.cols, shape.cols});
    const auto backend =
        open_backend(as_device_request(runtime["device"]), view.shape(), shape.rows);
    SampleStatistics stats = sample_statistics(view, metric_field(job), workers);
    const Scaling scaling = scan_statistics(view, stats, workers);
    BatchedScan scan(*backend, Workload::queries(shape, IvfRouter::kFirstRanks), workers);
    const Queries rows(*source, {scaling, std::nullopt});
    try {
      return use(IvfRouter({scan, stats, scaling, workers}, centres), rows);
    } catch (const Queries::Invalid& invalid) {
      rows.reject(invalid, workers);
    }
  });
}

/// The radius of each row, as the core measures it. Without `job$radii` it is infinite.
std::vector<double> radii_of(const Rcpp::List& job, std::size_t rows) {
  if (!job.containsElementNamed("radii")) return std::vector<double>(rows, HUGE_VAL);
  auto radii = Rcpp::as<std::vector<double>>(job["radii"]);
  if (radii.size() != rows) throw std::invalid_argument("Each row must have a radius.");
  // No chord is longer than its arc.
  const double unit = is_haversine(job["metric"]) ? kEarthRadius : 1;
  for (double& radius : radii) {
    if (std::isnan(radius)) radius = HUGE_VAL;
    radius /= unit;
  }
  return radii;
}

}  // namespace
}  // namespace warpknn::r

// Runs k-means for `job$count` centres.
// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_find_centres(const Rcpp::List& data, const Rcpp::List& job,
                               const Rcpp::List& runtime) {
  using namespace warpknn;
  return r::value_or_failure([&] {
    r::Session session(runtime);
    const auto source = r::open_rows(data, job["metric"], session.workers);
    const auto count = Rcpp::as<std::size_t>(job["count"]);
    const auto backend =
        open_backend(r::as_device_request(runtime["device"]), source->shape(), count);
    return find_centres(*backend, *source, r::metric_field(job), count, session.workers);
  });
}

// The own list of each row.
// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_own_lists(const Rcpp::List& data, const Rcpp::List& job,
                            const Rcpp::List& runtime) {
  using namespace warpknn;
  return r::with_router(data, job, runtime, [](const IvfRouter& router, const Queries& rows) {
    const std::vector<Row> own = router.own_lists(rows, count_up(rows.shape().rows));
    std::vector<int> numbers(own.begin(), own.end());
    for (int& number : numbers) ++number;
    return numbers;
  });
}

// The ratio of every list, for each row in turn.
// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_list_ratios(const Rcpp::List& data, const Rcpp::List& job,
                              const Rcpp::List& runtime) {
  using namespace warpknn;
  return r::with_router(data, job, runtime, [](const IvfRouter& router, const Queries& rows) {
    return router.ratios(rows, count_up(rows.shape().rows));
  });
}

// For each list, the other rows that visit it, in any order. `job$band` has the two ratios of a
// Reach. In `job$radii`, NA is infinite.
// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_route_rows(const Rcpp::List& data, const Rcpp::List& job,
                             const Rcpp::List& runtime) {
  using namespace warpknn;
  return r::with_router(data, job, runtime, [&](const IvfRouter& router, const Queries& rows) {
    const auto band = Rcpp::as<std::vector<float>>(job["band"]);
    const std::vector<double> radii = r::radii_of(job, rows.shape().rows);
    std::vector<std::vector<int>> visitors(router.ivf_lists());
    router.route(rows, count_up(radii.size()),
                 {band.at(0), band.at(1), [&](Row row) { return radii[row]; }},
                 [&](Row row, Row list) { visitors[list].push_back(static_cast<int>(row) + 1); });
    return visitors;
  });
}
