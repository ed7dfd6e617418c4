// The parallel loop of the core, and the threads, progress and cancellation of one call.
//
// Which worker takes which item depends on timing. A result must therefore depend only on the item,
// and the worker's number serves to pick scratch memory.
#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <functional>

#include "core/base/progress.h"

namespace warpknn {

/// The thread that constructs this is worker 0. The others are borrowed from the thread pool for
/// each `for_each`.
class Workers {
 public:
  using Body = std::function<void(std::size_t item, unsigned worker)>;

  Workers(unsigned threads, Monitor& monitor);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  unsigned size() const { return size_; }

  /// For worker 0 only.
  Progress& progress() { return progress_; }

  /// Calls `body` once for each item in [0, items), handing items out in order, and reports
  /// progress between them. The first exception, from `body` or the monitor, stops the hand-out
  /// and is rethrown once every worker is idle. Not re-entrant.
  void for_each(std::size_t items, const Body& body);

  /// For a `body` that may run for over 0.1 s: throws if the work has been cancelled.
  void checkpoint(unsigned worker);

 private:
  void drain(unsigned worker);
  /// Keeps the first exception of all workers, and cancels the work.
  void guarded(const std::function<void()>& work);

  unsigned size_;
  Progress progress_;
  std::exception_ptr failure_;

  const Body* body_ = nullptr;
  std::size_t items_ = 0;
  std::atomic<std::size_t> next_{0};
  std::atomic<std::size_t> done_{0};
  std::atomic<bool> cancelled_{false};
};

}  // namespace warpknn
