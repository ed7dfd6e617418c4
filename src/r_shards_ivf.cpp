// What the workers of shards call to sort rows into IVF lists (core/batched/routing.h).
//
// Each export takes some rows as `data`, and a `job` with the `metric` that compares rows with
// centres. Centres lie one after another, in the form that the core searches: as unit vectors for
// places, and after the MIPS transform for inner products. Row and list numbers count from 1 on R's
// side.
#include <Rcpp/Lightest>

#include <cmath>
#include <cstddef>
#include <vector>

#include "backends.h"
#include "core/base/loops.h"
#include "core/batched/routing.h"
#include "core/data/row_blocks.h"
#include "core/metric/mips_transform.h"
#include "glue/errors.h"
#include "glue/monitor.h"
#include "glue/places.h"
#include "glue/result.h"
#include "glue/settings.h"

namespace warpknn::r {
namespace {

/// The MIPS transform takes a row to one point as a member of a list, and to another as a query.
enum class Side { members, queries };

/// Returns `use(router, rows)` for the data's rows, and the fields of `cpp_find_centres` in `job`.
template <typename Use>
Rcpp::RObject with_router(const Rcpp::List& data, const Rcpp::List& job, const Rcpp::List& runtime,
                          Side side, Use use) {
  return value_or_failure([&] {
    Session session(runtime);
    Workers& workers = session.workers;
    const auto source = open_rows(data, job["metric"], workers);
    SearchSpace space(SearchSpace::Incomplete{}, *source, metric_field(job), workers);
    const Shape shape = space.source().shape();
    const auto centres = Rcpp::as<std::vector<double>>(job["centres"]);
    const IndexRows view(centres.data(), {centres.size() / shape.cols, shape.cols});
    SampleStatistics stats = sample_statistics(view, space.metric(), workers);
    QueryForm form{scan_statistics(view, stats, workers), std::nullopt};
    if (space.mips_rows() && side == Side::members)
      space.mips_rows()->place_on_sphere(job["sphere"], row_lengths(*source, workers), workers);
    if (space.mips_rows() && side == Side::queries)
      form.mips_radius = Rcpp::as<double>(job["sphere"]);
    const Queries rows(side == Side::members ? space.source() : space.original_rows(), form);

    const auto backend =
        open_backend(as_device_request(runtime["device"]), view.shape(), shape.rows);
    BatchedScan scan(*backend, Workload::queries(shape, IvfRouter::kFirstRanks), workers);
    try {
      return use(IvfRouter({scan, stats, form.scaling, workers}, centres), rows);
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

// Runs k-means for `job$count` `centres`. `sphere` is the radius of the MIPS transform, or else 0.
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
    const SearchSpace space(*source, r::metric_field(job), session.workers, UnevenNorms::allow);
    const std::vector<double> centres =
        find_centres(*backend, space.source(), space.metric(), count, session.workers);
    return Rcpp::List::create(
        Rcpp::Named("centres") = centres,
        Rcpp::Named("sphere") = space.mips_rows() ? space.mips_rows()->radius() : 0);
  });
}

// The list of which each row is a member.
// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_own_lists(const Rcpp::List& data, const Rcpp::List& job,
                            const Rcpp::List& runtime) {
  using namespace warpknn;
  return r::with_router(
      data, job, runtime, r::Side::members, [](const IvfRouter& router, const Queries& rows) {
        return r::counted_from_one(router.own_lists(rows, count_up(rows.shape().rows)));
      });
}

// The ratio of every list, for each row in turn.
// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_list_ratios(const Rcpp::List& data, const Rcpp::List& job,
                              const Rcpp::List& runtime) {
  using namespace warpknn;
  return r::with_router(data, job, runtime, r::Side::queries,
                        [](const IvfRouter& router, const Queries& rows) {
                          return router.ratios(rows, count_up(rows.shape().rows));
                        });
}

// For each list, the rows that visit it, in any order. The Reach is `job$band`, which has its two
// ratios; `job$radii`, where NA is infinite; and `job$own`.
// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_route_rows(const Rcpp::List& data, const Rcpp::List& job,
                             const Rcpp::List& runtime) {
  using namespace warpknn;
  return r::with_router(
      data, job, runtime, r::Side::queries, [&](const IvfRouter& router, const Queries& rows) {
        const auto band = Rcpp::as<std::vector<float>>(job["band"]);
        const std::vector<double> radii = r::radii_of(job, rows.shape().rows);
        std::vector<std::vector<int>> visitors(router.ivf_lists());
        router.route(
            rows, count_up(radii.size()),
            {band.at(0), band.at(1), [&](Row row) { return radii[row]; }, job["own"]},
            [&](Row row, Row list) { visitors[list].push_back(static_cast<int>(row) + 1); });
        return visitors;
      });
}
