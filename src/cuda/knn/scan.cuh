// The scanner compares many queries with many targets, and keeps each query's lowest scores. It
// multiplies tiles of reduced rows on the tensor cores, and stores only the *survivors*, the
// products that beat their query's threshold, so the matrix of scores never reaches memory.
//
// It serves k-means, probing, exact search and radius search. `Scan` in views.cuh describes its
// inputs and outputs, and tasks.cuh how to say which rows meet which.
#pragma once

#include "cuda/knn/tasks.cuh"
#include "cuda/runtime/buffer.cuh"
#include "cuda/views.cuh"

namespace warpknn::cuda {

/// Runs `work`, with a chance to cancel between launches. Does not wait for the last one.
void scan(Context& context, const Scan& scan, const TaskList& work);

/// The most device memory that a scan takes for survivors that are not yet merged into lists.
std::size_t scan_scratch_bytes(const Context& context);

/// Owns lists of Candidates, which start empty.
class CandidateLists {
 public:
  CandidateLists() = default;
  CandidateLists(Context& context, Shape shape)
      : entries_(context, shape.rows * shape.cols), width_(shape.cols) {
    entries_.fill_bytes(0xFF);
  }

  Lists<Candidate> view() const { return {entries_.data(), width_}; }

 private:
  Buffer<Candidate> entries_;
  std::uint32_t width_ = 0;
};

}  // namespace warpknn::cuda
