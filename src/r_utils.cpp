// The exports that belong to no one verb.
#include <Rcpp/Lightest>

#include <sys/stat.h>

#include <algorithm>
#include <string>
#include <vector>

#include "backends.h"
#include "core/backend/device_index.h"
#include "core/data/rows.h"
#include "core/index/index.h"
#include "core/index/optimise.h"
#include "core/knn/recall.h"
#include "core/search/strategies.h"
#include "glue/errors.h"
#include "glue/monitor.h"
#include "glue/settings.h"
#include "glue/source.h"

// The core's limits and rules, under the names that R/utils-limits.R declares.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_limits() {
  using namespace warpknn;
  using Rcpp::Named;
  using Strings = std::vector<std::string>;
  return Rcpp::List::create(
      Named("max_observations") = double{kMaxRows}, Named("max_variables") = double{kMaxCols},
      Named("max_edges") = double{kMaxEdges}, Named("max_degree") = int{kMaxDegree},
      Named("max_intermediate_degree") = int{kMaxIntermediateDegree},
      Named("max_itopk") = int{kMaxItopk}, Named("max_beam_width") = int{kMaxBeamWidth},
      Named("hit_factor") = kHitFactor, Named("best_sampled_recall") = kBestSampledRecall,
      Named("validated_queries") = kValidatedQueries, Named("recall_tolerance") = kLooseTolerance,
      Named("metric_names") = Strings(r::kMetricNames.begin(), r::kMetricNames.end()),
      Named("precision_names") = Strings(r::kPrecisionNames.begin(), r::kPrecisionNames.end()));
}

// Some rows of a source, each as a column. `rows` count from 1.
// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_source_rows(const Rcpp::List& source, const std::vector<int>& rows,
                              const Rcpp::List& runtime) {
  using namespace warpknn;
  return r::value_or_failure([&] {
    r::Session session(runtime);
    const auto opened = r::open_source(source, session.workers);
    std::vector<Row> numbers(rows.size());
    std::transform(rows.begin(), rows.end(), numbers.begin(), [](int row) { return row - 1; });
    const Rcpp::RObject out(Rcpp::unwindProtect([&] {
      return Rf_allocMatrix(REALSXP, static_cast<int>(opened->shape().cols),
                            static_cast<int>(rows.size()));
    }));
    gather_rows(*opened, numbers, REAL(out), session.workers);
    return out;
  });
}

// The bytes left under the limits of this process, such as a scheduler's.
// [[Rcpp::export(rng = false)]]
double cpp_headroom() {
  warpknn::DeviceRequest request;
  request.kind = warpknn::DeviceKind::cpu;
  const auto memory = warpknn::open_backend(request, {}, 0)->memory();
  return memory ? static_cast<double>(memory->free) : R_PosInf;
}

// Whether `path` leads to a device, a pipe or a socket, which R can't tell from an ordinary file.
// [[Rcpp::export(rng = false)]]
bool cpp_is_special_file(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}
