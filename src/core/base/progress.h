// Progress reports, interrupts and the time spent in each phase.
#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace warpknn {

/// The interface through which the caller shows progress and cancels work. It is only ever called
/// on the thread that started the work.
class Monitor {
 public:
  virtual ~Monitor() = default;

  /// `fraction` is the finished share of the current step, and starts again with each step of a
  /// phase. Throwing cancels the work; the exception reaches the caller unchanged.
  virtual void report(const std::string& phase, double fraction) = 0;
};

struct PhaseTime {
  std::string phase;
  double seconds = 0;
};

/// Tracks the current phase and passes it to a monitor, at most 20 times a second.
class Progress {
 public:
  explicit Progress(Monitor& monitor) : monitor_(monitor) {}

  /// While one lives, the fractions that are reported are those of part `number` of `count` equal
  /// ones, so that many short loops show as one step.
  class Part {
   public:
    Part(Progress& progress, double number, double count) : progress_(progress) {
      progress_.part_ = {number / count, 1 / count};
    }
    Part(const Part&) = delete;
    Part& operator=(const Part&) = delete;
    ~Part() { progress_.part_ = {}; }

   private:
    Progress& progress_;
  };

  /// Charges the time from now on to `phase`. A phase may be entered more than once.
  void enter(const std::string& phase);

  /// Reports, if a report is due. Throws what the monitor throws.
  void update(double fraction);

  /// The time in each phase so far, in order of first entry.
  std::vector<PhaseTime> times();

 private:
  using Clock = std::chrono::steady_clock;

  struct Stretch {
    double start = 0;
    double length = 1;
  };

  void charge();

  Monitor& monitor_;
  std::vector<PhaseTime> times_;
  std::size_t current_ = 0;
  Stretch part_;
  Clock::time_point charged_ = Clock::now();
  Clock::time_point reported_ = Clock::now();
};

}  // namespace warpknn
