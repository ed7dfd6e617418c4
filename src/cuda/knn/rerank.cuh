// Turns candidates into answers, in double.
#pragma once

#include <vector>

#include "cuda/data/dataset.cuh"

namespace warpknn::cuda {

/// What makes a list's answer unusable, besides too few entries.
enum class Doubt { uncertified, blurred };

struct Rerank {
  /// The position in each slot.
  const Row* rows = nullptr;
  std::uint32_t count = 0;
  Lists<Candidate> lists;
  /// A row's list is numbered by its position, not by its slot.
  bool lists_by_row = false;
  std::uint32_t depth = 0;
  /// Numbered by the queries' source rows.
  Lists<Neighbour> answers{};
  Doubt doubt = Doubt::uncertified;
};

/// Writes the answers, and returns the ascending positions whose answer is unusable.
std::vector<Row> rerank(Context& context, const Sides& sides, const Rerank& rerank);

}  // namespace warpknn::cuda
