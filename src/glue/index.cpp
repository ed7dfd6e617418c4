#include "glue/index.h"

#include <cmath>
#include <cstdint>
#include <numeric>
#include <string>
#include <utility>

#include "glue/fields.h"
#include "glue/index_checksum.h"
#include "glue/index_upgrade.h"
#include "glue/settings.h"

namespace warpknn::r {
namespace {

constexpr double kGreatestSeed = 9007199254740992.0;

int read_format(SEXP list) {
  const SEXP field = find_field(list, "format");
  const bool is_number =
      (TYPEOF(field) == INTSXP || TYPEOF(field) == REALSXP) && length_of(field) == 1;
  const double format = is_number ? Rf_asReal(field) : 0;
  if (format > kIndexFormat) {
    throw FormatError("Its format is newer than format " + std::to_string(kIndexFormat) +
                      ", which this version of warpknn reads. Update the package.");
  }
  // Format 1 has no checksums, so a later index must never pass for one.
  require_field(format == kIndexFormat || (format == 1 && Rf_isNull(find_field(list, "segments"))),
                "format");
  return static_cast<int>(format);
}

void require_checksum(bool matches, const char* part) {
  if (!matches) throw FormatError("Its " + std::string(part) + " have changed since it was made.");
}

/// One block's array from the segment's field `name`.
SEXP block_of(SEXP segment, const char* name, std::size_t number, int type) {
  const SEXP array = VECTOR_ELT(find_field(segment, name), static_cast<R_xlen_t>(number));
  require_field(TYPEOF(array) == type, name);
  return array;
}

RowBlock read_block(SEXP segment, const BlockLayout& layout, std::size_t number) {
  const std::size_t rows = layout.rows_of(number).size();
  const SEXP values = block_of(segment, "values", number, r_type_of(layout.type));
  RowBlock block{elements<void>(values)};
  std::size_t count = rows * layout.shape.cols;
  if (layout.sparse) {
    const SEXP counts = block_of(segment, "counts", number, INTSXP);
    const SEXP columns = block_of(segment, "columns", number, INTSXP);
    require_field(length_of(counts) == rows, "counts");
    block.counts = elements<std::uint32_t>(counts);
    block.columns = elements<std::uint32_t>(columns);
    count = std::accumulate(block.counts, block.counts + rows, std::size_t{0});
    require_field(length_of(columns) == count, "columns");
  }
  require_field(length_of(values) == count, "values");
  return block;
}

}  // namespace

IndexList::IndexList(SEXP list) : list_(list) {
  const int format = read_format(list);
  const auto metric = find_metric(string_field(list, "metric"));
  require_field(metric.has_value(), "metric");
  settings_.metric = *metric;

  const SEXP dim = sized_field(list, "dim", INTSXP, 2);
  require_field(INTEGER_ELT(dim, 0) >= 1 && INTEGER_ELT(dim, 1) >= 1, "dim");
  shape_.rows = INTEGER_ELT(dim, 0);
  shape_.cols = INTEGER_ELT(dim, 1);
  variables_ = optional_vector(list, "variables", STRSXP, shape_.cols);
  settings_.graph.edges.width = count_field(list, "degree", 1, kMaxDegree);
  settings_.intermediate_degree = count_field(list, "intermediate_degree", 1, SIZE_MAX);
  const double seed = REAL_ELT(sized_field(list, "seed", REALSXP, 1), 0);
  require_field(std::abs(seed) <= kGreatestSeed, "seed");
  settings_.seed = as_seed(seed);
  count_field(list, "live_rows", 0, shape_.rows);
  token_ = typed_field(list, "cache", EXTPTRSXP);
  if (format == 1) return;

  const auto precision = find_precision(string_field(list, "precision"));
  require_field(precision.has_value(), "precision");
  settings_.precision = *precision;
  typed_field(list, "removed", INTSXP);
  sized_field(list, "checksum", RAWSXP, kChecksumBytes);
  segment_ = VECTOR_ELT(sized_field(list, "segments", VECSXP, 1), 0);
  require_field(TYPEOF(segment_) == VECSXP && length_of(segment_) > 1, "segments");
}

SEXP IndexList::edges() const {
  return sized_field(Rf_isNull(segment_) ? list_ : segment_, "edges", INTSXP,
                     shape_.rows * settings_.graph.edges.width);
}

BlockLayout IndexList::checked_layout() const {
  static_cast<void>(edges());
  if (Rf_isNull(segment_)) return format1::layout(list_, shape_);

  require_field(count_field(segment_, "rows", 1, kMaxRows) == shape_.rows, "rows");
  BlockLayout layout{shape_, count_field(segment_, "block_rows", 1, kMaxRows)};
  const SEXP values = sized_field(segment_, "values", VECSXP, layout.blocks());
  layout.type = value_type_of(VECTOR_ELT(values, 0));
  const SEXP counts = optional_vector(segment_, "counts", VECSXP, layout.blocks());
  sized_field(segment_, "columns", VECSXP, length_of(counts));
  layout.sparse = length_of(counts) > 0;
  typed_field(segment_, "entries", INTSXP);
  typed_field(segment_, "calibration", REALSXP);
  count_field(segment_, "calibrated_rows", 0, shape_.rows);
  count_field(segment_, "changed_rows", 0, shape_.rows);
  sized_field(segment_, "block_checksums", RAWSXP, layout.blocks() * kChecksumBytes);
  sized_field(segment_, "edges_checksum", RAWSXP, kChecksumBytes);
  require_checksum(header_checksum(list_) == stored_checksum(find_field(list_, "checksum")),
                   "fields");
  return layout;
}

ValueSummary IndexList::summary() const {
  const BlockLayout layout = checked_layout();
  ValueSummary summary{layout.type, layout.sparse, 0};
  if (Rf_isNull(segment_)) {
    summary.count = length_of(find_field(list_, "values"));
    return summary;
  }
  for (std::size_t number = 0; number < layout.blocks(); ++number) {
    summary.count += length_of(block_of(segment_, "values", number, r_type_of(layout.type)));
  }
  return summary;
}

Index IndexList::view() const {
  const BlockLayout layout = checked_layout();
  Index index = settings_;
  index.graph.edges.entries = elements<Row>(edges());
  if (Rf_isNull(segment_)) {
    format1::read_contents(list_, layout, index);
  } else {
    std::vector<RowBlock> blocks(layout.blocks());
    for (std::size_t number = 0; number < blocks.size(); ++number)
      blocks[number] = read_block(segment_, layout, number);
    index.rows = {layout, std::move(blocks)};
    index.graph.entries = copy_elements<Row>(find_field(segment_, "entries"));
    index.removed = copy_elements<Row>(find_field(list_, "removed"));
    index.calibration.figures = copy_elements<double>(find_field(segment_, "calibration"));
    index.calibration.rows = count_field(segment_, "calibrated_rows", 0, shape_.rows);
    index.changed_rows = count_field(segment_, "changed_rows", 0, shape_.rows);
  }
  require_field(
      count_field(list_, "live_rows", 0, shape_.rows) + index.removed.size() == shape_.rows,
      "live_rows");
  return index;
}

Index IndexList::validated(Workers& workers) const {
  Index index = view();
  if (!Rf_isNull(segment_)) {
    verify_blocks(index.rows.block_layout().all_blocks(), workers);
    require_checksum(edges_checksum(segment_, workers) ==
                         stored_checksum(find_field(segment_, "edges_checksum")),
                     "edges");
  }
  validate(index, workers);
  if (Rf_isNull(segment_)) format1::check_values(index.rows, workers);
  return index;
}

void IndexList::verify_blocks(const std::vector<std::size_t>& numbers, Workers& workers) const {
  if (Rf_isNull(segment_)) return;
  const std::vector<std::uint64_t> sums = block_checksums(segment_, numbers, workers);
  const SEXP stored = find_field(segment_, "block_checksums");
  for (std::size_t i = 0; i < numbers.size(); ++i)
    require_checksum(sums[i] == stored_checksum(stored, numbers[i]), "values");
}

/// The list's fields in turn, and then their names.
SEXP IndexList::pinned_field(R_xlen_t number) const {
  if (number == Rf_xlength(list_)) return Rf_getAttrib(list_, R_NamesSymbol);
  const SEXP field = VECTOR_ELT(list_, number);
  return field == token_ ? R_NilValue : field;
}

Rcpp::List IndexList::pin() const {
  Rcpp::List pinned(Rf_xlength(list_) + 1);
  for (R_xlen_t number = 0; number < pinned.size(); ++number) {
    MARK_NOT_MUTABLE(pinned_field(number));
    SET_VECTOR_ELT(pinned, number, pinned_field(number));
  }
  return pinned;
}

bool IndexList::has_fields(SEXP pinned) const {
  if (Rf_xlength(pinned) != Rf_xlength(list_) + 1) return false;
  for (R_xlen_t number = 0; number < Rf_xlength(pinned); ++number) {
    if (VECTOR_ELT(pinned, number) != pinned_field(number)) return false;
  }
  return true;
}

}  // namespace warpknn::r
