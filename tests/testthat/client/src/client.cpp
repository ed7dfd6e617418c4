#define R_NO_REMAP
#include <warpknn_api.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <future>
#include <thread>
#include <vector>

namespace {

/// What a call returns to R: `idx`, `dist`, the first failure and the seconds that it took.
class Outcome {
 public:
  explicit Outcome(R_xlen_t entries) {
    const char* names[] = {"idx", "dist", "status", "message", "seconds", ""};
    list_ = PROTECT(Rf_mkNamed(VECSXP, names));
    idx_ = INTEGER(SET_VECTOR_ELT(list_, 0, Rf_allocVector(INTSXP, entries)));
    dist_ = REAL(SET_VECTOR_ELT(list_, 1, Rf_allocVector(REALSXP, entries)));
  }

  warpknn_result result(size_t first, size_t k) const {
    return {idx_ + first, dist_ + first, k, 0};
  }

  /// On the thread that got `status`. Returns true for success.
  bool note(warpknn_status status) {
    int none = WARPKNN_OK;
    if (status != WARPKNN_OK && status_.compare_exchange_strong(none, status)) {
      std::snprintf(message_, sizeof message_, "%s", api->last_error());
    }
    return status == WARPKNN_OK;
  }

  /// Shares `items` calls of `call(item)` among threads that have all started beforehand.
  template <class Call>
  void run(int threads, size_t items, Call call) {
    std::promise<void> go;
    const std::shared_future<void> started = go.get_future();
    std::atomic<size_t> next{0};
    std::vector<std::thread> pool;
    for (int i = 0; i < threads; ++i) {
      pool.emplace_back([&] {
        started.wait();
        for (size_t item = next++; item < items; item = next++) note(call(item));
      });
    }
    const auto start = std::chrono::steady_clock::now();
    go.set_value();
    for (std::thread& thread : pool) thread.join();
    seconds_ = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  SEXP finish() {
    SET_VECTOR_ELT(list_, 2, Rf_ScalarInteger(status_));
    SET_VECTOR_ELT(list_, 3, Rf_mkString(message_));
    SET_VECTOR_ELT(list_, 4, Rf_ScalarReal(seconds_));
    UNPROTECT(1);
    return list_;
  }

  const warpknn_api* const api = warpknn_get_api();

 private:
  SEXP list_;
  int* idx_;
  double* dist_;
  std::atomic<int> status_{WARPKNN_OK};
  char message_[1024] = "";
  double seconds_ = 0;
};

}  // namespace

extern "C" SEXP graphs_on_threads(SEXP x, SEXP settings) {
  const warpknn_matrix data{REAL(x), size_t(Rf_nrows(x)), size_t(Rf_ncols(x)), 0};
  const size_t k = INTEGER(settings)[0];
  const int threads = INTEGER(settings)[3];
  warpknn_graph_options options{};
  options.method = warpknn_method(INTEGER(settings)[1]);
  options.device.kind = warpknn_device_kind(INTEGER(settings)[2]);

  Outcome outcome(data.rows * k * threads);
  outcome.run(threads, threads, [&](size_t graph) {
    warpknn_result result = outcome.result(graph * data.rows * k, k);
    return outcome.api->graph(data, &options, &result);
  });
  return outcome.finish();
}

extern "C" SEXP search_on_threads(SEXP list, SEXP queries, SEXP settings, SEXP run) {
  const double* values = REAL(queries);
  const size_t cols = Rf_nrows(queries);
  const size_t count = Rf_ncols(queries);
  const int* kinds = INTEGER(settings);
  const size_t kind_count = Rf_ncols(settings);
  const size_t k = INTEGER(run)[0];

  Outcome outcome(count * k);
  warpknn_index* index = nullptr;
  if (outcome.note(
          outcome.api->open_index(list, {warpknn_device_kind(INTEGER(run)[1]), 0, 0}, 2, &index))) {
    outcome.run(INTEGER(run)[2], count, [&](size_t query) {
      const int* kind = kinds + query % kind_count * 5;
      warpknn_search_options options{};
      options.method = warpknn_method(kind[0]);
      options.itopk = kind[1];
      options.width = kind[2];
      options.max_iterations = kind[3];
      options.persistent = kind[4];
      warpknn_result result = outcome.result(query * k, k);
      return outcome.api->search(index, {values + query * cols, 1, cols, 1}, &options, &result);
    });
  }
  outcome.api->close_index(index);
  return outcome.finish();
}
