// The selection half of the scanner.
#pragma once

#include <cfloat>
#include <cstdint>

#include "cuda/tuning.cuh"
#include "cuda/warp/product.cuh"
#include "cuda/warp/select.cuh"

namespace warpknn::cuda {

using ScanProduct = WarpProduct<2, tuning::kScanTile>;

/// What lane i knows of its warp's query i.
struct LaneQuery {
  Candidate* list = nullptr;  ///< null if the warp has no such query
  Candidate last = Candidate::none();
  float squared = 0;
  float ceiling = INFINITY;
  Row self = ~Row{0};  ///< the target to skip

  /// A product is x.y - |y|^2 / 2, so its score is |x|^2 less twice that. Every product whose
  /// score could enter the list reaches this value, and a tile's padding never does.
  __device__ float threshold() const {
    if (list == nullptr) return INFINITY;
    const float limit = last.exists() ? fminf(ceiling, last.score()) : ceiling;
    return fmaxf((squared - limit) / 2 - (squared + limit) * 0x1p-22F, -FLT_MAX);
  }
};

/// Filters one warp's tiles for its 32 queries.
///
/// Each lane appends its survivors to stretches of memory of its own, which takes no atomic and
/// no shuffle. Once a stretch holds a few, the warp merges that query's four stretches into its
/// list and tightens its threshold. So a stretch cannot overflow, and nothing is ever dropped.
class WarpSurvivors {
 public:
  struct alignas(8) Staged {
    float product;
    Row target;
  };

  static constexpr unsigned kStretch = tuning::kScanFlushAt + ScanProduct::kValues;
  /// The scratch entries that one warp needs.
  static constexpr unsigned kScratch = ScanProduct::kSlots * kWarp * kStretch;

  __device__ WarpSurvivors(LaneQuery query, std::uint32_t width, Staged* scratch)
      : query_(query), width_(width), scratch_(scratch) {
    share_thresholds();
  }

  /// Takes a finished tile whose column 0 is target `first`. All lanes call this.
  __device__ __forceinline__ void filter(ScanProduct& tile, Row first) {
    bool full = false;
#pragma unroll
    for (unsigned slot = 0; slot < kSlots; ++slot) {
      stage(tile, slot, first);
      full |= counts_[slot] >= tuning::kScanFlushAt;
    }
    if (__any_sync(kAllLanes, full)) flush(tuning::kScanFlushAt);
  }

  /// Brings every list up to date. All lanes call this.
  __device__ __forceinline__ void finish() { flush(1); }

 private:
  static constexpr unsigned kSlots = ScanProduct::kSlots;
  static constexpr unsigned kRun = 8;
  static constexpr unsigned kRuns = ScanProduct::kValues / kRun;

  __device__ Staged* stretch(unsigned slot, unsigned owner) const {
    return scratch_ + (slot * kWarp + owner) * kStretch;
  }

  /// Most tiles have no survivor, and then cost one maximum a value and one branch a slot.
  __device__ __forceinline__ void stage(ScanProduct& tile, unsigned slot, Row first) {
    float runs[kRuns];
    float best = -INFINITY;
#pragma unroll
    for (unsigned run = 0; run < kRuns; ++run) {
      runs[run] = tile.at(slot, run * kRun);
#pragma unroll
      for (unsigned i = 1; i < kRun; ++i)
        runs[run] = fmaxf(runs[run], tile.at(slot, run * kRun + i));
      best = run == 0 ? runs[0] : fmaxf(best, runs[run]);
    }
    if (best < thresholds_[slot]) return;
    Staged* own = stretch(slot, lane());
#pragma unroll
    for (unsigned run = 0; run < kRuns; ++run) {
      if (runs[run] < thresholds_[slot]) continue;
#pragma unroll
      for (unsigned value = run * kRun; value < (run + 1) * kRun; ++value) {
        if (tile.at(slot, value) < thresholds_[slot]) continue;
        own[counts_[slot]++] = {tile.at(slot, value), first + ScanProduct::col_of(value)};
      }
    }
  }

  /// Merges the queries that have a stretch of at least `least` entries.
  __device__ __forceinline__ void flush(unsigned least) {
    // Lane i gathers the four counts of query i, a byte each.
    unsigned counts = 0;
#pragma unroll
    for (unsigned slot = 0; slot < kSlots; ++slot) {
      const unsigned quad = warp_sum<4>(counts_[slot] << (lane() % 4 * 8));
      const unsigned fetched = warp_read(quad, lane() % 8 * 4);
      if (lane() / 8 == slot) counts = fetched;
      if (__vcmpgeu4(quad, least * 0x01010101U) != 0) counts_[slot] = 0;
    }
    __syncwarp();
    unsigned due = __ballot_sync(kAllLanes, __vcmpgeu4(counts, least * 0x01010101U) != 0);
    for (; due != 0; due &= due - 1) {
      const unsigned query = __ffs(static_cast<int>(due)) - 1;
      merge(query, warp_read(counts, query));
    }
    __syncwarp();
    share_thresholds();
  }

  __device__ __forceinline__ void merge(unsigned query, unsigned counts) {
    auto* entries = reinterpret_cast<Candidate*>(
        warp_read(reinterpret_cast<std::uintptr_t>(query_.list), query));
    WarpList<Candidate> list(entries, width_, warp_read(query_.last, query));
    const float squared = warp_read(query_.squared, query);
    const Row self = warp_read(query_.self, query);
    // Byte j of this product is the sum of bytes 0 to j, since the total is below 256.
    static_assert(4 * kStretch < 256);
    const unsigned ends = counts * 0x01010101U;
    for (unsigned first = 0; first < ends >> 24; first += kWarp) {
      const unsigned i = first + lane();
      Candidate key = Candidate::none();
      if (i < ends >> 24) {
        const unsigned owner = __popc(__vcmpleu4(ends, i * 0x01010101U)) / 8;
        const unsigned start = (ends << 8) >> (owner * 8) & 0xFF;
        const Staged staged = stretch(query / 8, query % 8 * 4 + owner)[i - start];
        if (staged.target != self)
          key = Candidate::make(fmaf(-2, staged.product, squared), staged.target);
      }
      list.insert(key);
    }
    if (lane() == query) query_.last = list.last();
  }

  __device__ __forceinline__ void share_thresholds() {
    const float own = query_.threshold();
#pragma unroll
    for (unsigned slot = 0; slot < kSlots; ++slot) {
      thresholds_[slot] = warp_read(own, ScanProduct::row_of(slot));
    }
  }

  LaneQuery query_;
  std::uint32_t width_;
  Staged* scratch_;
  float thresholds_[kSlots];
  unsigned counts_[kSlots] = {};
};

}  // namespace warpknn::cuda
