#include "core/base/thread_pool.h"

#include <unistd.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace warpknn {
namespace {

/// The library may be about to be unloaded, and a waiting thread would wake in its code.
const struct Closer {
  ~Closer() { Crew::dismiss_idle(); }
} closer;

}  // namespace

/// Where threads wait. A forked child has none of them, and perhaps a locked mutex, so it makes a
/// hall of its own. None is ever destroyed.
struct Crew::Hall {
  static constexpr std::chrono::milliseconds kLinger{250};

  struct Job {
    Crew* crew;
    std::function<void()> run;
  };

  static Hall& of_this_process() {
    static std::atomic<Hall*> latest{nullptr};
    Hall* hall = latest;
    if (hall != nullptr && hall->process == getpid()) return *hall;
    auto fresh = std::make_unique<Hall>();
    return latest.compare_exchange_strong(hall, fresh.get()) ? *fresh.release() : *hall;
  }

  void serve(Job job) {
    while (true) {
      job.run();
      job.run = nullptr;
      std::unique_lock<std::mutex> lock(mutex);
      // Idle before the job counts as ended, so that its crew's next job finds this thread.
      ++idle;
      if (--job.crew->running_ == 0) job.crew->ended_.notify_one();
      posted.wait_for(lock, kLinger, [&] { return !jobs.empty() || dismissals > 0; });
      if (--idle == 0) emptied.notify_all();
      if (jobs.empty()) return;
      job = std::move(jobs.back());
      jobs.pop_back();
    }
  }

  const pid_t process = getpid();
  std::mutex mutex;
  std::condition_variable posted;
  std::condition_variable emptied;
  /// Never more than there are idle threads.
  std::vector<Job> jobs;
  std::size_t idle = 0;
  std::size_t dismissals = 0;
};

Crew::Crew() : hall_(Hall::of_this_process()) {}

Crew::~Crew() {
  std::unique_lock<std::mutex> lock(hall_.mutex);
  ended_.wait(lock, [&] { return running_ == 0; });
}

void Crew::start(std::function<void()> job) {
  std::unique_lock<std::mutex> lock(hall_.mutex);
  if (hall_.jobs.size() == hall_.idle) {
    std::thread(&Hall::serve, &hall_, Hall::Job{this, std::move(job)}).detach();
  } else {
    hall_.jobs.push_back({this, std::move(job)});
  }
  ++running_;
  lock.unlock();
  hall_.posted.notify_one();
}

bool Crew::wait_for(std::chrono::milliseconds patience) {
  std::unique_lock<std::mutex> lock(hall_.mutex);
  return ended_.wait_for(lock, patience, [&] { return running_ == 0; });
}

void Crew::dismiss_idle() {
  Hall& hall = Hall::of_this_process();
  std::unique_lock<std::mutex> lock(hall.mutex);
  if (hall.idle == 0) return;
  ++hall.dismissals;
  hall.posted.notify_all();
  // Bounded, since Windows ends a process's other threads before it runs destructors.
  hall.emptied.wait_for(lock, Hall::kLinger, [&] { return hall.idle == 0; });
  --hall.dismissals;
  lock.unlock();
  // They have a few instructions left.
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

}  // namespace warpknn
