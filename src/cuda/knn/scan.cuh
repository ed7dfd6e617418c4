// The fused scanner: multiplies tiles on the tensor cores, and keeps only the products that beat
// a row's threshold. It serves k-means, the start of NN-descent and exact search.
#pragma once

#include "cuda/knn/tasks.cuh"
#include "cuda/runtime/buffer.cuh"
#include "cuda/views.cuh"

namespace warpknn::cuda {

/// Does not wait for its last launch.
void scan(Context& context, const Scan& scan, const TaskList& work);

/// The most that a scan takes for its survivors.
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
