// The test hooks: entry points that let the tests look inside the back ends, make device
// allocations fail, and stand in for other hardware. tests/testthat/helper-hooks.R wraps them.
//
// configure links this folder into the package only under WARPKNN_TEST_HOOKS=yes. It then passes
// --wrap=R_registerRoutines to the linker, so the package's call of that function, as it loads,
// arrives at the end of this file. The package's own objects are the same in both builds.
#include <Rcpp/Lightest>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/layout/device_layout.h"
#include "core/layout/tsne_grid.h"
#include "glue/cache.h"
#include "glue/errors.h"
#include "glue/layout.h"
#include "glue/monitor.h"
#include "glue/settings.h"
#include "gpu.h"

namespace {

namespace cuda = warpknn::cuda;
using Rcpp::as;
using Rcpp::Named;
using warpknn::r::value_or_failure;

template <class T>
std::optional<T> option(const char* name) {
  const SEXP value = Rf_GetOption1(Rf_install(name));
  if (Rf_isNull(value)) return std::nullopt;
  return as<T>(value);
}

void apply_test_options(warpknn::DeviceRequest& request) {
  request.cuda.shared_limit = option<std::size_t>("warpknn.test.shared_memory");
  request.cuda.portable = option<bool>("warpknn.test.portable").value_or(false);
  request.cpu.simd_level = option<std::string>("warpknn.test.simd");
  request.cpu.scans_only = option<bool>("warpknn.test.scans_only").value_or(false);
  request.cuda.scans_only = request.cpu.scans_only;
  request.cuda.trees_always = option<bool>("warpknn.test.trees_always").value_or(false);
}

cuda::Settings settings_of(SEXP device) { return warpknn::r::as_device_request(device).cuda; }

/// One field of every record.
template <class Record, class Field>
std::vector<Field> column(const std::vector<Record>& records, Field Record::*field) {
  std::vector<Field> values;
  for (const Record& record : records) values.push_back(record.*field);
  return values;
}

SEXP cache_counts() {
  return value_or_failure([] {
    const auto counts = warpknn::r::cache::counts();
    return Rcpp::List::create(Named("held") = counts.held, Named("kept") = counts.kept);
  });
}

/// Loads the neighbours `idx` and `dist` of `graph`, which leave out self. Its `perplexity` and
/// `is_search` are as in LayoutJob.
std::unique_ptr<warpknn::DeviceLayout> load_layout(const Rcpp::List& graph, SEXP runtime,
                                                   warpknn::Workers& workers) {
  const warpknn::NeighbourTable table = warpknn::r::as_table(graph, false, Rf_ncols(graph["idx"]));
  const warpknn::LayoutJob job{table, as<bool>(graph["is_search"]), workers,
                               warpknn::r::optional_field<double>(graph, "perplexity")};
  return warpknn::r::layout_backend(table, 1, 1, Rcpp::List(runtime))->load(job);
}

/// The dense matrix of a layout's weights, with a column for each vertex's edges.
SEXP layout_weights(SEXP neighbours, SEXP runtime) {
  return value_or_failure([&] {
    warpknn::r::Session session{Rcpp::List(runtime)};
    const auto layout = load_layout(neighbours, runtime, session.workers);
    const warpknn::WeightedGraph& graph = layout->graph();
    const std::size_t rows = graph.vertices();
    std::vector<double> weights(rows * rows);
    for (std::size_t row = 0; row < rows; ++row) {
      for (const warpknn::Edge edge : graph[row]) weights[row * rows + edge.target] += edge.weight;
    }
    return weights;
  });
}

/// The places after t-SNE's first step from `coords`, and the divergence and the residual before
/// it. The step has these two `weights`, and no limit on its length. Its `repulsion` is
/// `on_grid` or else exact, and is the one that a fit takes for its `residual`.
SEXP tsne_step(SEXP neighbours, SEXP coords, SEXP weights, SEXP repulsion, SEXP runtime) {
  return value_or_failure([&] {
    namespace tsne = warpknn::tsne;
    warpknn::r::Session session{Rcpp::List(runtime)};
    const auto layout = load_layout(neighbours, runtime, session.workers);
    const warpknn::Coordinates places = warpknn::r::as_coordinates(coords);
    const auto descent = layout->descend({places, nullptr});
    const Rcpp::List choice(repulsion);
    const auto residual = as<double>(choice["residual"]);
    if (as<bool>(choice["on_grid"])) {
      descent->prepare_grid_repulsion(
          tsne::ChargeGrid::covering(tsne::bounds_of(places), places.rows(), residual));
    } else {
      descent->prepare_exact_repulsion(residual);
    }
    const double divergence = descent->divergence();
    tsne::Step step;
    step.attraction = REAL(weights)[0];
    step.repulsion = REAL(weights)[1];
    step.longest = tsne::Box::kFar;
    step.is_measured = true;
    descent->step(step);
    return Rcpp::List::create(
        Named("coords") = warpknn::r::wrap_coordinates(descent->places(), 1, session.workers),
        Named("kl") = divergence, Named("residual") = descent->residual());
  });
}

/// Makes a choice for each of `requests` in turn, among made-up GPUs. Each request comes with the
/// bytes that are `free` on each GPU by then, or NA if it cannot be opened, and the bytes `held`.
SEXP choose_gpus(SEXP requests) {
  return value_or_failure([&] {
    std::vector<double> free;
    std::vector<double> held;
    std::vector<int> opened;
    const auto inventory = [&] {
      const auto status = free.empty() ? cuda::Status::no_driver : cuda::Status::available;
      return cuda::Inventory{status, "", std::vector<cuda::DeviceInfo>(free.size())};
    };
    const auto memory = [&](const cuda::Settings& settings) {
      opened.push_back(settings.device);
      if (R_IsNA(free.at(settings.device))) throw warpknn::DeviceError("It is reserved.");
      warpknn::DeviceMemory state;
      state.free = std::min(static_cast<std::size_t>(free[settings.device]),
                            settings.memory_limit.value_or(SIZE_MAX));
      state.held = static_cast<std::size_t>(held.at(settings.device));
      state.scratch = 1000;
      return state;
    };
    warpknn::GpuChooser chooser({inventory, memory});
    Rcpp::List choices;
    for (const Rcpp::List request : Rcpp::List(requests)) {
      free = as<std::vector<double>>(request["free"]);
      held = as<std::vector<double>>(request["held"]);
      opened.clear();
      const auto choice = chooser.choose(warpknn::r::as_device_request(request));
      choices.push_back(Rcpp::List::create(Named("gpu") = choice.gpu.value_or(NA_INTEGER),
                                           Named("obstacles") = choice.obstacles,
                                           Named("opened") = opened));
    }
    return choices;
  });
}

SEXP launch_records() {
  return value_or_failure([] {
    using Record = cuda::LaunchRecord;
    const std::vector<Record> records = cuda::launch_records();
    return Rcpp::List::create(Named("kernel") = column(records, &Record::kernel),
                              Named("device") = column(records, &Record::device),
                              Named("granted") = column(records, &Record::granted),
                              Named("launched") = column(records, &Record::launched));
  });
}

SEXP run_twin(SEXP device, SEXP twin, SEXP shared_bytes) {
  return value_or_failure(
      [&] { return cuda::run_twin(settings_of(device), as<int>(twin), as<int>(shared_bytes)); });
}

SEXP accumulation_error(SEXP device, SEXP x, SEXP y, SEXP manhattan) {
  using Values = std::vector<double>;
  const auto norm = as<bool>(manhattan) ? warpknn::Norm::l1 : warpknn::Norm::l2;
  return value_or_failure([&] {
    return cuda::accumulation_error(settings_of(device), as<Values>(x), as<Values>(y), norm);
  });
}

SEXP persistent_launches() {
  return value_or_failure([] { return static_cast<double>(cuda::persistent_launches()); });
}

SEXP fail_allocations(SEXP after, SEXP count) {
  return value_or_failure([&] {
    const cuda::Failures failures{as<std::size_t>(after), as<std::size_t>(count)};
    return static_cast<double>(cuda::fail_allocations(failures));
  });
}

SEXP time_launches(SEXP device) {
  return value_or_failure([&] {
    const cuda::LaunchTimes times = cuda::time_launches(settings_of(device));
    return Rcpp::NumericVector::create(Named("plain") = times.plain,
                                       Named("launcher") = times.launcher);
  });
}

SEXP bytes_in_use(SEXP device) {
  return value_or_failure([&] { return cuda::bytes_in_use(settings_of(device)); });
}

template <class... Args>
R_CallMethodDef routine(const char* name, SEXP (*function)(Args...)) {
  return {name, reinterpret_cast<DL_FUNC>(function), sizeof...(Args)};
}

}  // namespace

extern "C" {

decltype(R_registerRoutines) __real_R_registerRoutines;

/// Registers the hooks together with the package's own routines, and installs the replacements.
int __wrap_R_registerRoutines(DllInfo* dll, const R_CMethodDef* c, const R_CallMethodDef* call,
                              const R_FortranMethodDef* fortran,
                              const R_ExternalMethodDef* external) {
  warpknn::r::adjust_device_request = apply_test_options;
  cuda::install_fault_injector();

  std::vector<R_CallMethodDef> all = {routine("hook_cache_counts", cache_counts),
                                      routine("hook_layout_weights", layout_weights),
                                      routine("hook_tsne_step", tsne_step),
                                      routine("hook_choose_gpus", choose_gpus),
                                      routine("hook_launch_records", launch_records),
                                      routine("hook_run_twin", run_twin),
                                      routine("hook_accumulation_error", accumulation_error),
                                      routine("hook_persistent_launches", persistent_launches),
                                      routine("hook_fail_allocations", fail_allocations),
                                      routine("hook_time_launches", time_launches),
                                      routine("hook_bytes_in_use", bytes_in_use)};
  for (; call->name != nullptr; ++call) all.push_back(*call);
  all.push_back({nullptr, nullptr, 0});
  // R copies the table.
  return __real_R_registerRoutines(dll, c, all.data(), fortran, external);
}

}  // extern "C"
