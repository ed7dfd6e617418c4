// A hash set of rows, by open addressing with linear probing. Many threads may insert at once. It
// never grows, and a single row cannot be removed.
#pragma once

#include <cstdint>

#include "core/base/types.h"

namespace warpknn::cuda {

/// A view of 2^bits slots, in shared or global memory, which a TablePlan sizes. A row keeps its
/// slot, so a caller may keep values in an array beside the table. At least one slot must stay
/// empty. Every byte of an empty slot is 0xFF.
class TableView {
 public:
  static constexpr std::uint32_t kAbsent = ~std::uint32_t{0};

  struct Inserted {
    std::uint32_t slot;
    bool is_first;  ///< true for exactly one of the threads that insert a row
  };

  __host__ __device__ TableView(Row* slots, unsigned bits) : slots_(slots), bits_(bits) {}

  __device__ std::uint32_t slots() const { return 1U << bits_; }

  /// All threads of the block call this, and pass a barrier before they use the table.
  __device__ void clear() const {
    for (std::uint32_t slot = threadIdx.x; slot <= mask(); slot += blockDim.x) {
      slots_[slot] = kAbsent;
    }
  }

  /// May run beside other inserts.
  __device__ Inserted insert(Row row) const {
    for (std::uint32_t slot = first_slot(row);; slot = (slot + 1) & mask()) {
      const Row held = atomicCAS(&slots_[slot], kAbsent, row);
      if (held == kAbsent || held == row) return {slot, held == kAbsent};
    }
  }

  /// The row's slot, or kAbsent. A barrier must separate this from any insert.
  __device__ std::uint32_t find(Row row) const {
    for (std::uint32_t slot = first_slot(row);; slot = (slot + 1) & mask()) {
      const Row held = slots_[slot];
      if (held == kAbsent) return kAbsent;
      if (held == row) return slot;
    }
  }

 private:
  __device__ std::uint32_t mask() const { return slots() - 1; }
  __device__ std::uint32_t first_slot(Row row) const { return row * 0x9E3779B1U >> (32 - bits_); }

  Row* slots_;
  unsigned bits_;
};

/// The size of a table. For one in shared memory, the host adds `bytes()` to the launch and passes
/// this to the kernel, which places it.
class TablePlan {
 public:
  TablePlan() = default;

  /// The smallest table with at least `slots` slots.
  __host__ __device__ constexpr explicit TablePlan(std::size_t slots) {
    while ((std::size_t{1} << bits_) < slots) ++bits_;
  }

  __host__ __device__ constexpr std::size_t slots() const { return std::size_t{1} << bits_; }
  __host__ __device__ constexpr std::size_t bytes() const { return slots() * sizeof(Row); }

  __host__ __device__ TableView at(void* memory) const {
    return {static_cast<Row*>(memory), bits_};
  }

 private:
  unsigned bits_ = 2;
};

}  // namespace warpknn::cuda
