#include "core/workers.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace warpknn {
namespace {

/// Unwinds a worker after another has failed. It never leaves the pool.
struct Cancelled {};

}  // namespace

Workers::Workers(unsigned threads, Monitor& monitor)
    : size_(std::max(threads, 1U)), progress_(monitor) {}

Workers::~Workers() {
  {
    const std::lock_guard<std::mutex> lock(mutex_);
    closing_ = true;
  }
  posted_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Workers::for_each(std::size_t items, const Body& body) {
  if (items == 0) return;
  while (threads_.size() + 1 < std::min<std::size_t>(size_, items)) {
    threads_.emplace_back(&Workers::serve, this, threads_.size() + 1, generation_);
  }
  {
    const std::lock_guard<std::mutex> lock(mutex_);
    body_ = &body;
    items_ = items;
    next_ = 0;
    done_ = 0;
    cancelled_ = false;
    busy_ = threads_.size();
    ++generation_;
  }
  posted_.notify_all();
  drain(0);
  await_helpers();
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Workers::checkpoint(unsigned worker) {
  if (cancelled_) throw Cancelled{};
  if (worker == 0) progress_.update(static_cast<double>(done_) / static_cast<double>(items_));
}

void Workers::serve(unsigned worker, std::size_t seen) {
  std::unique_lock<std::mutex> lock(mutex_);
  while (true) {
    posted_.wait(lock, [&] { return closing_ || generation_ != seen; });
    if (closing_) return;
    seen = generation_;
    lock.unlock();
    drain(worker);
    lock.lock();
    if (--busy_ == 0) finished_.notify_one();
  }
}

void Workers::drain(unsigned worker) {
  try {
    for (std::size_t item = next_++; item < items_; item = next_++) {
      checkpoint(worker);
      (*body_)(item, worker);
      ++done_;
    }
  } catch (...) {
    fail();
  }
}

void Workers::await_helpers() {
  std::unique_lock<std::mutex> lock(mutex_);
  while (!finished_.wait_for(lock, std::chrono::milliseconds(50), [&] { return busy_ == 0; })) {
    lock.unlock();
    try {
      checkpoint(0);
    } catch (...) {
      fail();
    }
    lock.lock();
  }
}

void Workers::fail() {
  const std::lock_guard<std::mutex> lock(mutex_);
  if (!failure_) failure_ = std::current_exception();
  cancelled_ = true;
}

}  // namespace warpknn
