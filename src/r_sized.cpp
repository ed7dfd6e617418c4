// The glue of snn_graph() and knn_radius(), whose results are sized by the core.
#include <Rcpp/Lightest>

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "backends.h"
#include "core/graph/snn.h"
#include "core/verbs/radius.h"
#include "core/verbs/searcher.h"
#include "glue/cache.h"
#include "glue/errors.h"
#include "glue/index.h"
#include "glue/memory.h"
#include "glue/monitor.h"
#include "glue/result.h"
#include "glue/settings.h"
#include "glue/source.h"

namespace warpknn::r {
namespace {

using Rcpp::Named;

/// A holder that the CPU visits costs it about as much as a scanned pair of this many columns.
constexpr std::size_t kHolderCols = 200;
/// The most queries, and about the most entries, whose vectors are allocated between checks for an
/// interrupt. R may collect several times meanwhile.
constexpr std::size_t kAllocatedQueries = std::size_t{1} << 16;
constexpr std::size_t kAllocatedEntries = std::size_t{1} << 20;

/// As `value_or_failure`, but an oversized result is described, for `run_sized()` in R to refuse.
template <class Body>
Rcpp::RObject value_or_size(const Body& body) {
  return value_or_failure([&]() -> Rcpp::List {
    try {
      return body();
    } catch (const Oversized& size) {
      return Rcpp::List::create(Named("oversized") = size.entries,
                                Named("estimated") = size.estimated);
    }
  });
}

/// The message for a result of `entries` entries that R has no room for.
std::string refusal(std::size_t entries, const char* cure) {
  return "The result needs " + with_commas(entries * (sizeof(int) + sizeof(double))) +
         " bytes, which R cannot allocate. " + cure + ", or remove large objects.";
}

Rcpp::List snn(SEXP idx, const Rcpp::List& job, const Rcpp::List& runtime) {
  Session session(runtime);
  const std::size_t rows = Rf_nrows(idx);
  const std::size_t self = Rcpp::as<bool>(job["self"]) ? 1 : 0;
  const std::size_t width = Rf_ncols(idx) + 1 - self;
  const NeighbourLists lists{static_cast<const int*>(read_only_data(idx)) + self * rows,
                             static_cast<Row>(rows), static_cast<std::uint32_t>(width)};
  const SnnRequest request{choice_field<SnnWeight>(job, "weight",
                                                   {{"jaccard", SnnWeight::jaccard},
                                                    {"rank", SnnWeight::rank},
                                                    {"number", SnnWeight::number}}),
                           Rcpp::as<double>(job["prune"]), Rcpp::as<bool>(job["loops"]),
                           Rcpp::as<std::size_t>(job["most"])};
  const auto backend =
      open_backend(as_device_request(runtime["device"]), {rows, kHolderCols}, width * width);

  const Rcpp::RObject starts = allocate_vector(INTSXP, rows + 1, refusal(rows, "Use fewer rows"));
  Rcpp::RObject columns;
  Rcpp::RObject values;
  const auto allocate = [&](std::size_t entries) {
    const std::string message = refusal(entries, "Raise `prune`");
    values = allocate_vector(REALSXP, entries, message);
    columns = allocate_vector(INTSXP, entries, message);
    return SparseEntries{INTEGER(columns), REAL(values)};
  };
  build_snn(*backend, {lists, request, INTEGER(starts), allocate, session.workers});
  return Rcpp::List::create(Named("p") = starts, Named("i") = columns, Named("x") = values,
                            Named("phases") = wrap_phases(session.workers.progress().times()));
}

/// One call of knn_radius(), and the lists of its result.
class RadiusLists {
 public:
  RadiusLists(const Rcpp::List& job, const Rcpp::List& runtime)
      : session_(runtime), job_(job), device_(as_device_request(runtime["device"])) {}

  Rcpp::List graph(const Rcpp::List& data) {
    const auto source = open_source(data, session_.workers);
    const auto backend = open_backend(device_, source->shape(), source->shape().rows);
    radius_graph(*backend, *source, metric_field(job_), call());
    return wrap(backend->name());
  }

  Rcpp::List graph(const IndexList& list) {
    const Index index = list.validated(session_.workers);
    const auto backend = open_backend(device_, list.shape(), list.shape().rows);
    radius_graph(*backend, index, call());
    return wrap(backend->name());
  }

  Rcpp::List search(const Rcpp::List& data, const Rcpp::List& queries) {
    const auto source = open_source(data, session_.workers);
    const auto count = Rcpp::as<std::size_t>(queries["rows"]);
    const auto backend = open_backend(device_, source->shape(), count);
    return search_loaded(Searcher(*backend, {*source, metric_field(job_), count}, session_.workers),
                         queries);
  }

  Rcpp::List search(const IndexList& index, const Rcpp::List& queries) {
    return search_loaded(*cache::load(index, device_, session_.workers), queries);
  }

 private:
  Rcpp::List search_loaded(const Searcher& searcher, const Rcpp::List& queries) try {
    searcher.search_radius(*open_source(queries, session_.workers), call());
    return wrap(searcher.device());
  } catch (const InputError& error) {
    throw QueryError(error.what());
  }

  RadiusCall call() {
    return {Rcpp::as<double>(job_["radius"]), Rcpp::as<std::size_t>(job_["most"]),
            [this](const Lengths& lengths) { return allocate(lengths); }, session_.workers};
  }

  std::vector<RadiusOutput> allocate(const Lengths& lengths) {
    const std::size_t queries = lengths.size();
    const std::size_t entries = total_within(lengths, SIZE_MAX);
    const auto allocate_part = [&](auto body) {
      if (!try_allocating(body)) throw HostMemoryError(refusal(entries, "Use a smaller `radius`"));
    };
    allocate_part([&] {
      for (const R_xlen_t slot : {0, 1}) {
        SET_VECTOR_ELT(lists_, slot, Rf_allocVector(VECSXP, static_cast<R_xlen_t>(queries)));
      }
    });
    std::vector<RadiusOutput> outputs(queries);
    const auto add = [&](R_xlen_t slot, SEXPTYPE type, std::size_t query) {
      return SET_VECTOR_ELT(VECTOR_ELT(lists_, slot), static_cast<R_xlen_t>(query),
                            Rf_allocVector(type, lengths[query]));
    };
    for (std::size_t next = 0; next < queries;) {
      session_.workers.progress().update(static_cast<double>(next) / static_cast<double>(queries));
      const std::size_t end = std::min(next + kAllocatedQueries, queries);
      allocate_part([&] {
        for (std::size_t added = 0; next < end && added < kAllocatedEntries;
             added += lengths[next++])
          outputs[next] = {INTEGER(add(0, INTSXP, next)), REAL(add(1, REALSXP, next))};
      });
    }
    return outputs;
  }

  Rcpp::List wrap(const std::string& device) {
    return Rcpp::List::create(Named("idx") = VECTOR_ELT(lists_, 0),
                              Named("dist") = VECTOR_ELT(lists_, 1), Named("device") = device,
                              Named("phases") = wrap_phases(session_.workers.progress().times()));
  }

  Session session_;
  const Rcpp::List& job_;
  DeviceRequest device_;
  Rcpp::List lists_ = Rcpp::List(2);
};

template <class Data>
Rcpp::List radius(const Data& data, SEXP queries, RadiusLists&& lists) {
  return Rf_isNull(queries) ? lists.graph(data) : lists.search(data, queries);
}

}  // namespace
}  // namespace warpknn::r

// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_snn_graph(SEXP idx, const Rcpp::List& job, const Rcpp::List& runtime) {
  return warpknn::r::value_or_size([&] { return warpknn::r::snn(idx, job, runtime); });
}

// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_knn_radius(SEXP data, SEXP queries, const Rcpp::List& job,
                             const Rcpp::List& runtime) {
  using namespace warpknn::r;
  return value_or_size([&] {
    return Rcpp::as<bool>(job["indexed"]) ? radius(IndexList(data), queries, {job, runtime})
                                          : radius(Rcpp::List(data), queries, {job, runtime});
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
