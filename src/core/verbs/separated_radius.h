// Radius search among rows that are far closer to their neighbours than to the data's centre. Each
// query is searched for in the part that would own it (core/verbs/separated_rows.h). Every margin
// is wider than the radius, so there are no strays.
#pragma once

#include "core/metric/reference_distance.h"
#include "core/metric/scaling.h"
#include "core/verbs/radius.h"

namespace warpknn {

/// Answers the call and returns true, unless separation does not serve it, a value is refused, or
/// the matches are too many to hold twice. It has then allocated nothing. `stats` are those of the
/// rows. A part without a query is never loaded, so its values are not checked.
bool separated_radius(Backend& backend, const SearchInputs& inputs, const SampleStatistics& stats,
                      const RadiusCall& call);

}  // namespace warpknn
