#include "core/base/workers.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "core/base/thread_pool.h"

namespace warpknn {
namespace {

/// Thrown to unwind a worker after another has failed. It never reaches the caller of `for_each`.
struct Cancelled {};

}  // namespace

Workers::Workers(unsigned threads, Monitor& monitor)
    : size_(std::max(threads, 1U)), progress_(monitor) {}

Workers::~Workers() {
  // A call that was interrupted or has failed leaves no thread behind.
  if (std::uncaught_exceptions() > 0) BorrowedThreads::dismiss_idle();
}

void Workers::for_each(std::size_t items, const Body& body) {
  if (items == 0) return;
  body_ = &body;
  items_ = items;
  next_ = 0;
  done_ = 0;
  cancelled_ = false;

  BorrowedThreads helpers;
  guarded([&] {
    for (unsigned worker = 1; worker < std::min<std::size_t>(size_, items); ++worker)
      helpers.start([this, worker] { guarded([&] { drain(worker); }); });
    drain(0);
  });
  while (!helpers.wait_for(std::chrono::milliseconds(50))) guarded([&] { checkpoint(0); });
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Workers::checkpoint(unsigned worker) {
  if (cancelled_) throw Cancelled{};
  if (worker == 0) progress_.update(static_cast<double>(done_) / static_cast<double>(items_));
}

void Workers::drain(unsigned worker) {
  for (std::size_t item = next_++; item < items_; item = next_++) {
    checkpoint(worker);
    (*body_)(item, worker);
    ++done_;
  }
}

void Workers::guarded(const std::function<void()>& work) {
  try {
    work();
  } catch (...) {
    if (!cancelled_.exchange(true)) failure_ = std::current_exception();
  }
}

}  // namespace warpknn
