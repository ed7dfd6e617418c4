// Copies the user's rows into an index, at the right precision.
#pragma once

#include "core/index_build.h"

namespace warpknn {

/// Throws InputError if single precision was asked for and lacks the range. Other bad values are
/// copied, for loading to report.
IndexRows store_rows(const IndexRequest& request, const IndexCall& call);

/// The old rows and then the new ones, at the old precision unless single precision would change a
/// new value. Throws InputError for a bad new row.
IndexRows append_rows(const Index& old, const IndexCall& call);

}  // namespace warpknn
