// Loops over a range of numbers that report progress, so that the user can interrupt them. Each
// throws what its body or the monitor throws.
#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <vector>

#include "core/base/types.h"
#include "core/base/workers.h"

namespace warpknn {

/// The numbers below `count`, in chunks of `step`. An interrupt is only noticed between chunks, so
/// one should take well under 0.1 s.
struct Chunks {
  std::size_t count;
  std::size_t step;
};

/// Calls `visit(first, end, worker)` for each chunk, from several threads.
template <typename Visit>
void for_each_chunk(Chunks chunks, Workers& workers, Visit visit) {
  workers.for_each(ceil_div(chunks.count, chunks.step), [&](std::size_t item, unsigned worker) {
    visit(item * chunks.step, std::min((item + 1) * chunks.step, chunks.count), worker);
  });
}

/// Calls `visit(i)` for each i below `count`, from several threads.
template <typename Visit>
void for_each_index(std::size_t count, Workers& workers, Visit visit) {
  for_each_chunk({count, 1024}, workers, [&](std::size_t first, std::size_t end, unsigned) {
    for (std::size_t i = first; i < end; ++i) visit(i);
  });
}

/// Calls `visit(i)` for each i below `count` in order, on the thread that owns `progress`.
template <typename Visit>
void for_each_in_turn(std::size_t count, Progress& progress, Visit visit) {
  constexpr std::size_t kStep = 4096;
  for (std::size_t first = 0; first < count; first += kStep) {
    progress.update(static_cast<double>(first) / static_cast<double>(count));
    for (std::size_t i = first, end = std::min(first + kStep, count); i < end; ++i) visit(i);
  }
}

/// Does what `std::copy_n` does, from several threads.
template <typename From, typename To>
void copy_in_parallel(const From* from, std::size_t count, To* to, Workers& workers) {
  for_each_chunk({count, 1 << 20}, workers, [&](std::size_t first, std::size_t end, unsigned) {
    std::copy(from + first, from + end, to + first);
  });
}

/// The `count` numbers from `first` on.
inline std::vector<Row> count_up(std::size_t count, Row first = 0) {
  std::vector<Row> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

}  // namespace warpknn
