// Reads format 1 as if it were format 2, without a copy.
//
// Format 1 has no blocks, no checksums and no unlinked rows. `values`, `counts` and `columns` are
// single vectors. `live` is empty, or has a byte for each row that is 0 if the row
// has been removed; such a row still has its values. The precision that was asked for is unknown,
// and counts as automatic. The calibration, in `recalls`, is ignored.
#pragma once

#include <Rcpp/Lightest>

#include "core/index/index.h"

namespace warpknn::r::format1 {

/// Checks the types and lengths of the fields, and divides the rows as a new index would.
BlockLayout layout(SEXP list, Shape shape);

/// Sets the index's rows, entries and removed rows.
void read_contents(SEXP list, const BlockLayout& layout, Index& index);

/// Throws FormatError for a value that is not finite, so that a conversion to format 2 never
/// gives damaged values a valid checksum.
void check_values(const IndexRows& rows, Workers& workers);

}  // namespace warpknn::r::format1
