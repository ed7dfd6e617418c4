// Writes the blocks that hold an index's rows. A removed row is always written blank: as zeros, or
// if it is sparse with no values at all.
#pragma once

#include <cstddef>
#include <vector>

#include "core/index/storage.h"

namespace warpknn {

/// Stores the call's data. Throws InputError if single precision was asked for and a row is outside
/// its range. Other bad values are copied, for loading to report.
IndexRows store_rows(Precision precision, const IndexCall& call);

/// Stores the old rows and then the call's, which become sparse if the old ones are. Under
/// automatic precision all become doubles if a new value needs that. Throws InputError for a bad
/// new row.
IndexRows append_rows(const Index& old, const IndexCall& call);

/// Writes copies of the blocks with these numbers, in the index's own layout.
void rewrite_blocks(const Index& index, const std::vector<std::size_t>& numbers,
                    IndexStorage& storage, Workers& workers);

}  // namespace warpknn
