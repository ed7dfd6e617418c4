// Connects the core to the R session for one call: its interrupts, its progress bar and its
// threads.
#pragma once

#include <Rcpp/Lightest>

#include <string>

#include "core/base/progress.h"
#include "core/base/workers.h"

namespace warpknn::r {

/// Lets R handle interrupts and time limits, then calls `reporter(phase, fraction)` unless that is
/// NULL. If R leaves by a long jump, the work is cancelled and unwound before the jump goes on.
class SessionMonitor final : public Monitor {
 public:
  /// `reporter` must outlive the monitor.
  explicit SessionMonitor(SEXP reporter) : reporter_(reporter) {}

  void report(const std::string& phase, double fraction) override {
    // Rcpp::checkUserInterrupt() would turn the error of a time limit into an interrupt.
    Rcpp::unwindProtect([] {
      R_CheckUserInterrupt();
      return R_NilValue;
    });
    if (Rf_isNull(reporter_)) return;
    const Rcpp::Function reporter(reporter_);
    reporter(phase, fraction);
  }

 private:
  SEXP reporter_;
};

/// The threads of one call, reporting to R. `runtime` comes from `runtime_settings()`.
struct Session {
  explicit Session(const Rcpp::List& runtime)
      : monitor(runtime["reporter"]), workers(Rcpp::as<unsigned>(runtime["threads"]), monitor) {
    workers.progress().enter("open");
  }

  SessionMonitor monitor;
  Workers workers;
};

}  // namespace warpknn::r
