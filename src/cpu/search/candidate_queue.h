// The state of one beam search: its queue of the best rows so far, and a table of the rows that it
// has scored. One thread owns both, and neither grows with the size of the index.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "core/base/buffer.h"
#include "core/base/neighbours.h"
#include "core/base/span.h"
#include "cpu/knn/lists.h"
#include "cpu/tuning.h"

namespace warpknn::cpu {

/// The lowest different candidates so far, sorted. An entry is new until it has been expanded.
class CandidateQueue {
 public:
  void reset(std::size_t width) {
    slots_.assign(width, Candidate::none());
    cursor_ = 0;
  }

  Span<Candidate> list() { return slots_; }

  bool may_take(Candidate candidate) const { return candidate < slots_.back(); }

  /// Each `insert` moves much of the queue, so a long one is better served by `insert_all`.
  bool is_long() const { return slots_.size() > kLongQueue; }

  /// Needs `may_take`. A row always has the same score, which is how a repeat is seen.
  void insert(Candidate candidate) {
    const std::size_t rank = rank_in(list(), candidate);
    if (slots_[rank].joined().bits == candidate.joined().bits) return;
    std::copy_backward(&slots_[rank], &slots_.back(), list().end());
    slots_[rank] = candidate;
    cursor_ = std::min(cursor_, rank);
  }

  /// The same for any candidates. The queue moves only once for each batch of them.
  void insert_all(Span<const Candidate> candidates) {
    for (std::size_t first = 0; first < candidates.size(); first += kQueueBatch) {
      Candidate buffer[kQueueBatch];
      const Span<Candidate> sorted = sort_distinct(candidates.slice(first, kQueueBatch), buffer);
      cursor_ = std::min(cursor_, rank_in(list(), sorted[0]));
      merge(list(), sorted);
    }
  }

  /// Writes up to `out.size()` of the best rows that have not been expanded, marks them as
  /// expanded, and returns them.
  Span<Row> expand(Span<Row> out) {
    std::size_t count = 0;
    for (; cursor_ < slots_.size() && count < out.size(); ++cursor_) {
      Candidate& entry = slots_[cursor_];
      if (!entry.is_new()) continue;
      out[count++] = entry.position();
      entry = entry.joined();
    }
    return out.slice(0, count);
  }

 private:
  /// Sorts by counting, which has no branch to mispredict. `out` has room for kQueueBatch.
  static Span<Candidate> sort_distinct(Span<const Candidate> batch, Candidate* out) {
    std::fill_n(out, kQueueBatch, Candidate::none());
    for (const Candidate one : batch) {
      const auto is_lower = [one](Candidate other) { return other < one; };
      out[std::count_if(batch.begin(), batch.end(), is_lower)] = one;
    }
    // Repeats have landed in one place, and left gaps.
    const auto is_gap = [](Candidate slot) { return !slot.exists(); };
    return {out, static_cast<std::size_t>(std::remove_if(out, out + batch.size(), is_gap) - out)};
  }

  std::vector<Candidate> slots_;
  std::size_t cursor_ = 0;  ///< no entry before this one is new
};

/// The rows scored lately, in a direct-mapped table that needs no branch. A collision forgets a
/// row, which only costs scoring it again: either it is still in the queue, which ignores the
/// repeat, or it has been pushed out and cannot return.
class Visited {
 public:
  /// Empties the table, and gives it at least `slots` slots.
  void reset(std::size_t slots) {
    unsigned bits = 1;
    while (std::size_t{1} << bits < slots) ++bits;
    shift_ = 32 - bits;
    std::memset(slots_.reserve(std::size_t{1} << bits), 0xFF, sizeof(Row) << bits);
  }

  /// Records `rows`, copies the unknown ones to `out`, and returns the end of those. `out` has
  /// room for all.
  Row* keep_unknown(Span<const Row> rows, Row* out) {
    Row* const slots = slots_.data();
    const unsigned shift = shift_;
    for (const Row row : rows) {
      Row& slot = slots[(row * kGoldenRatio) >> shift];
      *out = row;
      out += slot != row ? 1 : 0;
      slot = row;
    }
    return out;
  }

 private:
  static constexpr std::uint32_t kGoldenRatio = 0x9E3779B1;

  Buffer<Row> slots_;
  unsigned shift_ = 0;
};

}  // namespace warpknn::cpu
