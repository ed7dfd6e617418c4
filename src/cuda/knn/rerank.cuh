// Re-ranking: turns candidate lists into answers, by computing the candidates' distances in double
// from the stored rows. It also reports which answers the caller must compute again.
#pragma once

#include <vector>

#include "cuda/data/dataset.cuh"

namespace warpknn::cuda {

/// The test by which an answer is unusable: `ErrorModel::certifies` is false, for an exact search,
/// or `ErrorModel::blurs` is true, for an approximate one. An answer with too few entries always
/// is.
enum class AnswerTest { uncertified, blurred };

struct Rerank {
  /// The position of the query in each slot.
  const Row* rows = nullptr;
  std::uint32_t count = 0;
  Lists<Candidate> lists;
  /// Whether `lists` is indexed by position. Otherwise it is indexed by slot.
  bool lists_by_row = false;
  /// How many entries at the start of each list are considered.
  std::uint32_t depth = 0;
  /// Numbered by the queries' source rows.
  Lists<Neighbour> answers{};
  AnswerTest test = AnswerTest::uncertified;
};

/// Writes the answers, and returns the ascending positions whose answer is unusable.
std::vector<Row> rerank(Context& context, const Sides& sides, const Rerank& rerank);

}  // namespace warpknn::cuda
