// The first write to each page of a newly allocated result causes a page fault. The host is idle
// while a GPU computes that result, so it takes those faults then, and the final copy is faster.
#pragma once

#include <atomic>

#include "core/base/neighbours.h"
#include "core/base/thread_pool.h"

namespace warpknn {

/// Writes to each page of an output, in the background, until it is done or destroyed. Nothing else
/// may use the output meanwhile, and its contents are lost.
class Prefaulter {
 public:
  Prefaulter(GraphOutput output, std::size_t rows, unsigned threads);
  Prefaulter(const Prefaulter&) = delete;
  Prefaulter& operator=(const Prefaulter&) = delete;
  ~Prefaulter() { stopped_ = true; }

 private:
  template <typename T>
  void touch(T* values, std::size_t count, unsigned shares);

  std::atomic<bool> stopped_{false};
  BorrowedThreads borrowed_;
};

}  // namespace warpknn
