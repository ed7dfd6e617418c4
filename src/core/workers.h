// The threads of one call.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "core/progress.h"

namespace warpknn {

/// A pool that lives no longer than the call that made it, so a forked child inherits no thread
/// and no lock. The thread that made it is worker 0. Other threads start when first needed.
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
  void serve(unsigned worker, std::size_t seen);
  void drain(unsigned worker);
  void await_helpers();
  void fail();

  unsigned size_;
  Progress progress_;
  std::vector<std::thread> threads_;

  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable finished_;
  std::size_t generation_ = 0;
  std::size_t busy_ = 0;
  bool closing_ = false;
  std::exception_ptr failure_;

  const Body* body_ = nullptr;
  std::size_t items_ = 0;
  std::atomic<std::size_t> next_{0};
  std::atomic<std::size_t> done_{0};
  std::atomic<bool> cancelled_{false};
};

}  // namespace warpknn
