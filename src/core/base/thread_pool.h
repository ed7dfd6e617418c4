// The process's thread pool. Most code uses it through Workers (core/base/workers.h).
//
// Starting 16 threads takes about a millisecond, which is a fifth of a batch search on a GPU. So a
// thread that has finished a job waits briefly for another before it ends.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <functional>

namespace warpknn {

/// A group of jobs that each run on a thread of their own, borrowed from the pool. Only one thread
/// may use this object, and not across a fork.
class BorrowedThreads {
 public:
  BorrowedThreads();
  BorrowedThreads(const BorrowedThreads&) = delete;
  BorrowedThreads& operator=(const BorrowedThreads&) = delete;
  /// Waits for the jobs.
  ~BorrowedThreads();

  /// `job` must not throw. Throws std::system_error, without running it, if no thread can be had.
  void start(std::function<void()> job);

  /// Returns true once every job has ended, or false after `patience`.
  bool wait_for(std::chrono::milliseconds patience);

  /// Ends the threads that are waiting for a job.
  static void dismiss_idle();

 private:
  struct ThreadPool;

  ThreadPool& thread_pool_;
  /// The pool's mutex guards both of these.
  std::size_t running_ = 0;
  std::condition_variable ended_;
};

}  // namespace warpknn
