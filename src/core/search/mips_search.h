// The rows with the largest inner products, with ties broken by row number.
//
// A back end proposes rows by their transformed distances (core/metric/mips_transform.h), and the
// host computes the products. Equal products have transformed distances that differ by rounding, so
// a back end lists an arbitrary part of a tie that does not fit. It is therefore asked for one
// spare neighbour, which shows whether a tie crosses the last column. Only for such queries do two
// steps then alternate:
//
// 1. The host searches the first rows. That finds the lowest rows of a large tie.
// 2. The back end lists more neighbours. That finds the whole of a small tie.
//
// Both reach further each time. A tie that is spread evenly over n rows costs the host a multiple
// of sqrt(k n) products at the most.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "core/metric/mips_transform.h"
#include "core/metric/reference_distance.h"
#include "core/search/request.h"

namespace warpknn {

struct ProductSearch {
  const MipsRows& mips_rows;
  /// Its output need not be filled, and has from 1 to `passing` columns.
  ReferenceSearch job;
  /// The number of rows that may be returned.
  std::size_t passing;
  /// The request will be served by a beam search, whose settings allow for no spare neighbour.
  bool uses_graph;
  /// Fills an output with the nearest rows to some queries by transformed distance.
  std::function<SearchReport(const Source&, const SearchRequest&, GraphOutput)> propose;
};

/// Rows that are far from `centre` and from one another. Such rows have the largest inner product
/// with most queries, but few paths lead to them, so every beam search starts from them too.
std::vector<Row> extreme_rows(const Source& rows, const std::vector<double>& centre,
                              Workers& workers);

/// Fills the output with rows and minus their products. If the report's method is exact, the
/// lowest of the rows that tie for the last place are listed. The recall of a scan of IVF lists
/// counts the spare neighbour too. Throws InputError if a product overflows.
SearchReport search_products(const ProductSearch& search, const SearchRequest& request);

}  // namespace warpknn
