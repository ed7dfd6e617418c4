// Works the thread pool and the launcher's table from many threads, for ThreadSanitizer to watch.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <stdexcept>
#include <thread>
#include <vector>

#include "core/base/workers.h"
#include "cuda/runtime/opt_in.h"

namespace {

using warpknn::cuda::OptInTable;

struct Silent final : warpknn::Monitor {
  void report(const std::string& /*phase*/, double /*fraction*/) override {}
};

/// Every item runs once, its writes are visible afterwards, and a failure leaves the pool usable.
bool pool_works() {
  Silent monitor;
  warpknn::Workers workers(6, monitor);
  workers.progress().enter("testing");
  for (std::size_t items = 0; items < 300; ++items) {
    std::vector<int> runs(items);
    workers.for_each(items, [&](std::size_t item, unsigned /*worker*/) { ++runs[item]; });
    if (std::count(runs.begin(), runs.end(), 1) != static_cast<std::ptrdiff_t>(items)) return false;
    try {
      workers.for_each(items + 1, [&](std::size_t item, unsigned worker) {
        workers.checkpoint(worker);
        if (item == items / 2) throw std::runtime_error("failed");
      });
      return false;
    } catch (const std::runtime_error&) {
      continue;
    }
  }
  return true;
}

/// Each kernel is described once on each device, and its grant only rises, before it is relied on.
bool table_works() {
  constexpr std::size_t kKernels = 600;
  static const std::array<char, kKernels / 2> addresses{};
  OptInTable table;
  std::array<int, kKernels> described{};
  std::array<std::atomic<std::size_t>, kKernels> driver{};
  std::atomic<bool> sound{true};

  const auto launch_all = [&](std::size_t thread) {
    for (std::size_t turn = 0; turn < 20 * kKernels; ++turn) {
      const std::size_t kernel = turn % kKernels;
      const std::size_t bytes = warpknn::mix(thread, turn) % (turn + 1);
      auto& entry = table.find({&addresses[kernel / 2], static_cast<int>(kernel % 2)}, [&] {
        ++described[kernel];
        return warpknn::cuda::KernelFacts{"kernel", kernel, 0};
      });
      table.raise(entry, bytes, [&] {
        if (driver[kernel].exchange(bytes) >= bytes) sound = false;
      });
      if (entry.facts.static_bytes != kernel || driver[kernel] < bytes) sound = false;
    }
  };
  std::vector<std::thread> threads;
  for (std::size_t thread = 0; thread < 8; ++thread) threads.emplace_back(launch_all, thread);
  for (std::thread& thread : threads) thread.join();
  return sound && std::count(described.begin(), described.end(), 1) == kKernels;
}

}  // namespace

int main() {
  const bool pool = pool_works();
  const bool table = table_works();
  std::printf("thread pool: %s; grant table: %s\n", pool ? "ok" : "WRONG", table ? "ok" : "WRONG");
  return pool && table ? 0 : 1;
}
