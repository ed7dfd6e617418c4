// The exports behind knn_umap() and its predict().
#include <Rcpp/Lightest>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>

#include "backends.h"
#include "core/verbs/layout_score.h"
#include "core/verbs/umap.h"
#include "glue/errors.h"
#include "glue/fields.h"
#include "glue/monitor.h"
#include "glue/result.h"
#include "glue/settings.h"
#include "glue/source.h"

namespace warpknn::r {
namespace {

using Rcpp::Named;

/// The first `width` neighbours in a result that R has checked, after the row itself if `self`.
NeighbourTable as_table(const Rcpp::List& nn, bool self, std::size_t width) {
  const std::size_t rows = Rf_nrows(nn["idx"]);
  const std::size_t first = self ? rows : 0;
  return {elements<int>(nn["idx"]) + first, elements<double>(nn["dist"]) + first, rows, width};
}

UmapSettings as_umap_settings(const Rcpp::List& job) {
  UmapSettings settings;
  settings.a = Rcpp::as<float>(job["unit_a"]);
  settings.b = Rcpp::as<float>(job["b"]);
  settings.epochs = Rcpp::as<std::uint32_t>(job["epochs"]);
  settings.learning_rate = Rcpp::as<float>(job["learning_rate"]);
  settings.negative_rate = Rcpp::as<std::uint32_t>(job["negative_rate"]);
  settings.repulsion = Rcpp::as<float>(job["repulsion"]);
  settings.seed = as_seed(Rcpp::as<double>(job["seed"]));
  return settings;
}

Coordinates as_coordinates(SEXP matrix) {
  Coordinates places(
      {static_cast<std::size_t>(Rf_nrows(matrix)), static_cast<std::size_t>(Rf_ncols(matrix))});
  const double* values = elements<double>(matrix);
  for (std::size_t dim = 0; dim < places.dims(); ++dim) {
    for (std::size_t row = 0; row < places.rows(); ++row) places[row][dim] = *values++;
  }
  return places;
}

/// The values of a matrix, to which R gives its shape.
Rcpp::RObject wrap_coordinates(const Coordinates& places) {
  const std::size_t count = places.rows() * places.dims();
  const Rcpp::RObject vector = allocate_vector(REALSXP, count, too_large(count));
  double* values = REAL(vector);
  for (std::size_t dim = 0; dim < places.dims(); ++dim) {
    for (std::size_t row = 0; row < places.rows(); ++row) *values++ = places[row][dim];
  }
  return vector;
}

Rcpp::List fit(const Rcpp::List& nn, const Rcpp::List& job, const Rcpp::List& runtime) {
  Session session(runtime);
  Workers& workers = session.workers;
  const DeviceRequest device = as_device_request(runtime["device"]);
  const bool self = Rcpp::as<bool>(job["self"]);
  const UmapCall call{as_table(nn, self, Rcpp::as<std::size_t>(job["k"]) - 1),
                      as_umap_settings(job), workers};

  StartRequest start;
  start.kind = choice_field<StartKind>(job, "init",
                                       {{"spectral", StartKind::spectral},
                                        {"pca", StartKind::pca},
                                        {"random", StartKind::random},
                                        {"matrix", StartKind::given}});
  start.dims = Rcpp::as<std::size_t>(job["dims"]);
  start.seed = call.settings.seed;
  std::unique_ptr<Source> data;
  if (const auto source = optional_field<Rcpp::List>(job, "data"))
    data = open_source(*source, workers);
  start.data = data.get();
  std::optional<Coordinates> given;
  if (const auto matrix = optional_field<SEXP>(job, "start"))
    start.given = &given.emplace(as_coordinates(*matrix));

  const auto optimiser = cpu::open_optimiser(device.cpu);
  const Coordinates places = fit_umap(*optimiser, call, start);
  const NeighbourTable scored = as_table(nn, self, Rcpp::as<std::size_t>(job["scored"]));
  const double kept = kept_neighbours(*cpu::open(device.cpu), scored, places, workers);
  const Rcpp::RObject coords = wrap_coordinates(places);
  return Rcpp::List::create(Named("coords") = coords, Named("kept") = kept,
                            Named("device") = optimiser->name(),
                            Named("phases") = wrap_phases(workers.progress().times()));
}

Rcpp::RObject place(const Rcpp::List& nn, SEXP layout, const Rcpp::List& job,
                    const Rcpp::List& runtime) {
  Session session(runtime);
  const UmapCall call{as_table(nn, false, Rcpp::as<std::size_t>(job["k"])), as_umap_settings(job),
                      session.workers};
  const auto optimiser = cpu::open_optimiser(as_device_request(runtime["device"]).cpu);
  return wrap_coordinates(place_on_umap(*optimiser, call, as_coordinates(layout)));
}

}  // namespace
}  // namespace warpknn::r

// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_fit_umap(const Rcpp::List& nn, const Rcpp::List& job, const Rcpp::List& runtime) {
  return warpknn::r::value_or_failure([&] { return warpknn::r::fit(nn, job, runtime); });
}

// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_place_on_umap(const Rcpp::List& nn, SEXP layout, const Rcpp::List& job,
                                const Rcpp::List& runtime) {
  return warpknn::r::value_or_failure([&] { return warpknn::r::place(nn, layout, job, runtime); });
}
