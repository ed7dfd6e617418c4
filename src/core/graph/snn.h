// The shared-neighbour graph, on any back end.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "core/backend/backend.h"
#include "core/base/output_size.h"
#include "core/graph/overlap.h"

namespace warpknn {

/// The entries of a symmetric sparse matrix, row after row. A view.
struct SparseEntries {
  int* columns = nullptr;  ///< counted from 0, and ascending within a row
  double* values = nullptr;
};

struct SnnOutput {
  /// Where each row's entries begin, and then their number.
  const int* starts;
  SparseEntries entries;
  /// By strength.
  const double* weights;
};

/// The lists are valid. They and the workers outlive the engine.
struct SnnJob {
  NeighbourLists lists;
  Overlap overlap;
  Workers& workers;
};

/// The holders of every row, on one device. Neither call holds the unpruned pairs of more than a
/// batch of rows.
class SnnEngine {
 public:
  virtual ~SnnEngine() = default;

  /// The pairs that survive for each of ascending `rows`.
  virtual Lengths count(const std::vector<Row>& rows) = 0;

  /// Writes all rows, which the latest `count` was given.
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
  /// At least one row, and under 2^31 entries, since holders are counted in 31 bits.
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
