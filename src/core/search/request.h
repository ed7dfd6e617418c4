// What a caller asks of a search for queries, and what it is told of how they were answered.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/backend/device_index.h"

namespace warpknn {

enum class SearchMethod { automatic, exact, cagra, ivf_lists };

/// What the user fixed of the beam search. Where any number is fixed, it runs once and reports its
/// recall.
struct CagraSettings {
  std::optional<std::uint32_t> itopk;           ///< between k and kMaxItopk
  std::optional<std::uint32_t> width;           ///< between 1 and kMaxBeamWidth
  std::optional<std::uint32_t> max_iterations;  ///< at least 1
  Blocks blocks = Blocks::automatic;
  bool persistent = false;

  bool is_fixed() const { return itopk || width || max_iterations; }
};

struct SearchRequest {
  /// Never `ivf_lists`, which only `automatic` chooses. `cagra` needs an index.
  SearchMethod method = SearchMethod::automatic;
  /// The target, in (0, 1]. Below 1 for SearchMethod::cagra.
  double recall = 0.99;
  CagraSettings cagra;
  /// The rows that may be returned, in any order and perhaps repeated. Null for all. A removed row
  /// is never returned.
  const std::vector<Row>* filter = nullptr;
};

struct SearchReport : Accuracy {
  SearchMethod method = SearchMethod::exact;  ///< never `automatic`
  /// The columns that were filled: k, or the rows that pass the filter if those are fewer.
  std::size_t columns = 0;
  /// The recall is the index's calibrated figure, not a measurement on these queries.
  bool estimated = false;
  /// The last beam search that every query took, or zeros. No limit on iterations is UINT32_MAX.
  BeamSearch beam_search;
  bool streamed = false;   ///< the rows or the queries did not fit on the device together
  std::size_t probes = 0;  ///< IVF lists scanned for each query, under `ivf_lists`
};

}  // namespace warpknn
