// An inverted index of sparse rows on the device (see core/metric/sparse_sums.h). It gives exact
// answers without dense rows.
#pragma once

#include <cstddef>

#include "core/backend/device_index.h"
#include "cuda/exact_index/inverted_search.cuh"

namespace warpknn::cuda {

/// The constructor waits for its work and nothing is written afterwards, so any number of threads
/// may search at once.
class InvertedIndex {
 public:
  InvertedIndex(const Settings& settings, const SparseInput& input, Workers& workers);

  /// The most that an index takes, which is while its postings are sorted.
  static constexpr std::size_t bytes(Shape shape, std::size_t values) {
    return 46 * values + 48 * shape.rows + 8 * shape.cols;
  }

  void write_graph(const GraphOutput& output, Workers& workers) const;

  /// `values` is about the number that each query stores.
  void write_answers(const QueryJob& job, double values) const;

 private:
  Settings settings_;
  Context context_;
  SparseRows rows_;
  Buffer<Row> source_rows_;
  Buffer<double> sizes_;
  Buffer<std::size_t> column_starts_;
  Buffer<Posting> postings_;
  Buffer<float> common_shares_;
  InvertedView view_{};
};

}  // namespace warpknn::cuda
