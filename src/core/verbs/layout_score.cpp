#include "core/verbs/layout_score.h"

#include <algorithm>
#include <vector>

#include "core/base/owned_result.h"
#include "core/base/random.h"
#include "core/data/row_blocks.h"
#include "core/knn/graph.h"
#include "core/verbs/searcher.h"

namespace warpknn {
namespace {

/// Enough for a standard error of about 0.003.
constexpr std::size_t kScoredRows = 4000;

}  // namespace

double kept_neighbours(Backend& backend, const NeighbourTable& neighbours,
                       const Coordinates& places, Workers& workers) {
  const IndexRows rows(places[0], places.shape());
  const std::vector<Row> sample = draw_sample(kScoredRows, places.rows(), 0);
  OwnedResult found({sample.size(), neighbours.width + 1});
  SearchRequest exact;
  exact.method = SearchMethod::exact;
  Searcher(backend, {rows, Metric::euclidean, sample.size()}, workers)
      .search({rows.subset(sample), exact, found.output(), workers});

  std::size_t kept = 0;
  for (std::size_t i = 0; i < sample.size(); ++i) {
    for (const Neighbour& near : without_self(found.row(i, nullptr), sample[i])) {
      for (std::size_t col = 0; col < neighbours.width; ++col)
        kept += neighbours.neighbour(sample[i], col) == near.row ? 1 : 0;
    }
  }
  return static_cast<double>(kept) / static_cast<double>(sample.size() * neighbours.width);
}

}  // namespace warpknn
