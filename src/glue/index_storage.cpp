#include "glue/index_storage.h"

#include <cstdint>
#include <cstring>
#include <string>

#include "glue/fields.h"
#include "glue/index_checksum.h"
#include "glue/settings.h"

namespace warpknn::r {
namespace {

using Rcpp::Named;

std::string refusal(std::size_t bytes) {
  return "The index needs a further " + with_commas(bytes) +
         " bytes, which R cannot allocate. Remove large objects, or use fewer rows.";
}

int as_count(std::size_t value) { return static_cast<int>(value); }

/// R translates a string of the native encoding when another locale reads it, which would change
/// its checksum. It leaves UTF-8 alone, and also text that it cannot translate.
Rcpp::RObject in_utf8(SEXP strings) {
  Rcpp::RObject result(Rf_shallow_duplicate(strings));
  Rcpp::unwindProtect([&] {
    for (R_xlen_t i = 0; i < Rf_xlength(strings); ++i) {
      const SEXP text = STRING_ELT(strings, i);
      if (text == NA_STRING || Rf_getCharCE(text) != CE_NATIVE) continue;
      const char* utf8 = Rf_translateCharUTF8(text);
      if (std::strcmp(Rf_reEnc(utf8, CE_UTF8, CE_NATIVE, 1), CHAR(text)) == 0)
        SET_STRING_ELT(result, i, Rf_mkCharCE(utf8, CE_UTF8));
    }
    return R_NilValue;
  });
  return result;
}

/// A token that no index has yet. Its address is always null, so a saved index holds nothing of
/// the cache, and is `identical()` to the original.
SEXP new_token() { return R_MakeExternalPtr(nullptr, R_NilValue, R_NilValue); }

}  // namespace

VectorStorage::VectorStorage(const IndexList& old) : edges_(old.edges()) {
  const SEXP segment = old.segment();
  if (Rf_isNull(segment)) return;
  values_ = Rf_shallow_duplicate(find_field(segment, "values"));
  counts_ = Rf_shallow_duplicate(find_field(segment, "counts"));
  columns_ = Rf_shallow_duplicate(find_field(segment, "columns"));
  kept_blocks_ = find_field(segment, "block_checksums");
  kept_edges_ = find_field(segment, "edges_checksum");
}

std::vector<NewBlock> VectorStorage::blocks(const BlockLayout& layout,
                                            const std::vector<BlockSize>& sizes) {
  if (sizes.size() == layout.blocks()) {
    values_ = Rcpp::List(layout.blocks());
    counts_ = Rcpp::List(layout.sparse ? layout.blocks() : 0);
    columns_ = Rcpp::List(counts_.size());
    kept_blocks_ = Rcpp::RawVector(layout.blocks() * kChecksumBytes);
    written_.clear();
  }
  static_assert(sizeof(float) == sizeof(int));
  const std::size_t value_bytes = size_of(layout.type) + (layout.sparse ? sizeof(int) : 0);
  std::size_t bytes = 0;
  for (const BlockSize size : sizes) {
    bytes += size.values * value_bytes;
    written_.push_back(size.number);
  }

  std::vector<NewBlock> allocated(sizes.size());
  const auto allocate = [](SEXP list, std::size_t number, SEXPTYPE type, std::size_t count) {
    const SEXP array = Rf_allocVector(type, static_cast<R_xlen_t>(count));
    SET_VECTOR_ELT(list, static_cast<R_xlen_t>(number), array);
    return type == INTSXP ? static_cast<void*>(INTEGER(array)) : REAL(array);
  };
  const bool fits = try_allocating([&] {
    // R grows its heap by a fifth at each full collection. One request for all the bytes, which are
    // never touched, makes it grow in one step.
    Rf_allocVector(RAWSXP, static_cast<R_xlen_t>(bytes));
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      const auto [number, values] = sizes[i];
      allocated[i].values = allocate(values_, number, r_type_of(layout.type), values);
      if (!layout.sparse) continue;
      const std::size_t rows = layout.rows_of(number).size();
      allocated[i].counts = static_cast<std::uint32_t*>(allocate(counts_, number, INTSXP, rows));
      allocated[i].columns =
          static_cast<std::uint32_t*>(allocate(columns_, number, INTSXP, values));
    }
  });
  if (!fits) throw HostMemoryError(refusal(bytes));
  return allocated;
}

Row* VectorStorage::edges(std::size_t count) {
  kept_edges_ = Rcpp::RawVector();
  edges_ = allocate_vector(INTSXP, count, refusal(count * sizeof(Row)));
  return reinterpret_cast<Row*>(INTEGER(edges_));
}

Rcpp::List VectorStorage::wrap_segment(const Index& index, Workers& workers) const {
  const std::vector<Row>& entries = index.graph.entries;
  const Rcpp::RawVector of_blocks = Rcpp::clone(kept_blocks_);
  const Rcpp::RawVector of_edges =
      kept_edges_.size() > 0 ? kept_edges_ : Rcpp::RawVector(kChecksumBytes);
  Rcpp::List segment = Rcpp::List::create(
      Named("rows") = as_count(index.rows.shape().rows),
      Named("block_rows") = as_count(index.rows.block_layout().block_rows),
      Named("values") = values_, Named("counts") = counts_, Named("columns") = columns_,
      Named("edges") = edges_, Named("entries") = std::vector<int>(entries.begin(), entries.end()),
      Named("calibration") = index.calibration.figures,
      Named("calibrated_rows") = as_count(index.calibration.rows),
      Named("changed_rows") = as_count(index.changed_rows), Named("block_checksums") = of_blocks,
      Named("edges_checksum") = of_edges);

  const std::vector<std::uint64_t> sums = block_checksums(segment, written_, workers);
  for (std::size_t i = 0; i < sums.size(); ++i) store_checksum(sums[i], of_blocks, written_[i]);
  if (kept_edges_.size() == 0) store_checksum(edges_checksum(segment, workers), of_edges);
  return segment;
}

Rcpp::List VectorStorage::wrap(const Index& index, SEXP variables, Workers& workers) const {
  const Shape shape = index.rows.shape();
  const Rcpp::List segments = Rcpp::List::create(wrap_segment(index, workers));
  const Rcpp::RObject names = in_utf8(variables);
  const Rcpp::RawVector sum(kChecksumBytes);
  const Rcpp::RObject token(new_token());
  Rcpp::List list = Rcpp::List::create(
      Named("format") = kIndexFormat, Named("metric") = metric_name(index.metric),
      Named("dim") = std::vector<int>{as_count(shape.rows), as_count(shape.cols)},
      Named("variables") = names,
      Named("precision") = kPrecisionNames[static_cast<int>(index.precision)],
      Named("degree") = as_count(index.graph.edges.width),
      Named("intermediate_degree") = as_count(index.intermediate_degree),
      Named("seed") = static_cast<double>(static_cast<std::int64_t>(index.seed)),
      Named("removed") = std::vector<int>(index.removed.begin(), index.removed.end()),
      Named("live_rows") = as_count(index.live_rows()), Named("segments") = segments,
      Named("checksum") = sum, Named("cache") = token);
  store_checksum(header_checksum(list), sum);
  list.attr("class") = "warpknn_index";
  return list;
}

}  // namespace warpknn::r
