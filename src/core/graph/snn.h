// Builds the shared-neighbour (SNN) graph, which joins two rows with a weight that grows with the
// overlap of their neighbour lists (core/graph/overlap.h).
//
// Callers use `build_snn`, and each back end implements SnnCounter. The edges are counted before
// any is stored, so the result is allocated once, and one that is too large is refused.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "core/backend/backend.h"
#include "core/base/output_size.h"
#include "core/graph/overlap.h"

namespace warpknn {

/// A view of the entries of a symmetric sparse matrix, row after row.
struct SparseEntries {
  int* columns = nullptr;  ///< counted from 0, and ascending within a row
  double* values = nullptr;
};

struct SnnOutput {
  /// Where each row's entries begin, and then their number.
  const int* starts;
  SparseEntries entries;
  /// The weight of a pair, indexed by its strength.
  const double* weights;
};

/// What an SnnCounter is made from. The lists have been checked. They and the workers must outlive
/// the counter.
struct SnnJob {
  NeighbourLists lists;
  Overlap overlap;
  Workers& workers;
};

/// Holds the reverse neighbours of every row on one device, and finds the overlapping pairs from
/// them. Neither call holds the unpruned pairs of more than one batch of rows at a time.
class SnnCounter {
 public:
  virtual ~SnnCounter() = default;

  /// The number of pairs that survive pruning, for each of the ascending `rows`.
  virtual Lengths count(const std::vector<Row>& rows) = 0;

  /// Writes the whole graph. The latest call of `count` must have been for all rows.
  virtual void fill(const SnnOutput& output) = 0;
};

enum class SnnWeight { jaccard, rank, number };

struct SnnRequest {
  SnnWeight weight = SnnWeight::jaccard;
  /// Pairs that weigh less are left out.
  double prune = 0;
  bool loops = true;
  /// At most INT_MAX.
  std::size_t most_entries = 0;
};

struct SnnCall {
  /// Needs at least one row, and under 2^31 entries, since reverse neighbours are counted in 31
  /// bits.
  NeighbourLists lists;
  SnnRequest request;
  /// Receives `SnnOutput::starts`.
  int* starts;
  /// Called once, on the calling thread, with the number of entries.
  std::function<SparseEntries(std::size_t)> allocate;
  Workers& workers;
};

/// Throws Oversized, or InputError if a list repeats a row or names one that does not exist.
void build_snn(Backend& backend, const SnnCall& call);

}  // namespace warpknn
