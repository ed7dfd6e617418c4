#include "core/base/progress.h"

#include <algorithm>

namespace warpknn {

void Progress::enter(const std::string& phase) {
  charge();
  const auto known = std::find_if(times_.begin(), times_.end(),
                                  [&](const PhaseTime& time) { return time.phase == phase; });
  current_ = known - times_.begin();
  if (known == times_.end()) times_.push_back({phase, 0});
  update(0);
}

void Progress::update(double fraction) {
  const auto now = Clock::now();
  if (times_.empty() || now - reported_ < std::chrono::milliseconds(50)) return;
  reported_ = now;
  monitor_.report(times_[current_].phase, part_.start + part_.length * fraction);
}

std::vector<PhaseTime> Progress::times() {
  charge();
  return times_;
}

void Progress::charge() {
  const auto now = Clock::now();
  if (!times_.empty()) {
    times_[current_].seconds += std::chrono::duration<double>(now - charged_).count();
  }
  charged_ = now;
}

}  // namespace warpknn
