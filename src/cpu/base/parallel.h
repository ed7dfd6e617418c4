// Parallel loops over rows, and the state that each thread keeps during one. A loop has finished
// when it returns. Its items run in no fixed order, and it throws if the work is cancelled.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "core/base/buffer.h"
#include "core/base/types.h"
#include "core/base/workers.h"
#include "cpu/tuning.h"

namespace warpknn::cpu {

/// A thread inside `Workers::for_each`.
struct Worker {
  Workers& pool;
  unsigned index;

  /// Throws if the work has been cancelled.
  void checkpoint() const { pool.checkpoint(index); }
};

/// One T for each thread, none sharing a cache line with another.
template <class T>
class PerWorker {
 public:
  template <class... Arguments>
  explicit PerWorker(const Workers& workers, const Arguments&... arguments) {
    slots_.reserve(workers.size());
    while (slots_.size() < workers.size()) slots_.push_back(Slot{T(arguments...)});
  }

  T& operator[](Worker worker) { return slots_[worker.index].value; }

  template <class Visit>
  void for_each(Visit visit) const {
    for (const Slot& slot : slots_) visit(slot.value);
  }

 private:
  struct alignas(kCacheLine) Slot {
    T value;
  };

  std::vector<Slot> slots_;
};

/// The numbers below `count`.
inline Range first_rows(std::size_t count) { return {0, static_cast<Row>(count)}; }

/// A range cut into the fewest pieces of at most `longest`. All but the last have one size, which
/// is as small as it can be in multiples of `step`, but never above `longest`.
class Pieces {
 public:
  Pieces(Range whole, std::size_t longest, std::size_t step = 1) : whole_(whole) {
    const std::size_t count = std::max<std::size_t>(ceil_div(whole.size(), longest), 1);
    length_ = std::clamp<std::size_t>(round_up(ceil_div(whole.size(), count), step), 1, longest);
  }
  Pieces(std::size_t count, std::size_t longest, std::size_t step = 1)
      : Pieces(first_rows(count), longest, step) {}

  std::size_t size() const { return ceil_div(whole_.size(), length_); }

  Range operator[](std::size_t i) const {
    const std::size_t begin = whole_.begin + i * length_;
    const std::size_t end = std::min<std::size_t>(begin + length_, whole_.end);
    return {static_cast<Row>(begin), static_cast<Row>(end)};
  }

 private:
  Range whole_;
  std::size_t length_;
};

/// The rows in one item of work, if each of them costs `values` values.
inline std::size_t rows_per_item(std::size_t values) {
  return ceil_div(kItemValues, std::max<std::size_t>(values, 1));
}

/// Calls `body(item, Worker)` for each of `items`, which has `size()` and `operator[]`.
template <class Items, class Body>
void for_each_item(Workers& workers, const Items& items, Body body) {
  workers.for_each(items.size(), [&](std::size_t i, unsigned worker) {
    body(items[i], Worker{workers, worker});
  });
}

/// Calls `body(row, Worker)` for each number in `pieces`.
template <class Body>
void for_each_row(Workers& workers, const Pieces& pieces, Body body) {
  for_each_item(workers, pieces, [&](Range piece, Worker worker) {
    for (Row row = piece.begin; row < piece.end; ++row) body(row, worker);
  });
}

/// Joins the rows that the threads have collected, in ascending order.
inline std::vector<Row> sorted_rows(const PerWorker<std::vector<Row>>& parts) {
  std::vector<Row> rows;
  parts.for_each([&](const auto& part) { rows.insert(rows.end(), part.begin(), part.end()); });
  std::sort(rows.begin(), rows.end());
  return rows;
}

}  // namespace warpknn::cpu
