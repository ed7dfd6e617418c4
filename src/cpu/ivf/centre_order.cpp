#include "cpu/ivf/centre_order.h"

#include <algorithm>
#include <utility>

#include "core/base/loops.h"
#include "core/base/span.h"

namespace warpknn::cpu {
namespace {

/// Sorts `centres` along the line between two that are far apart, and then each half likewise.
void bisect(Span<Row> centres, const std::function<float(Row, Row)>& squared) {
  if (centres.size() <= 2) return;
  const auto farthest_from = [&](Row from) {
    return *std::max_element(centres.begin(), centres.end(),
                             [&](Row a, Row b) { return squared(from, a) < squared(from, b); });
  };
  const Row last = farthest_from(centres[0]);
  const Row first = farthest_from(last);
  std::vector<std::pair<float, Row>> along;
  for (const Row centre : centres)
    along.emplace_back(squared(first, centre) - squared(last, centre), centre);
  std::sort(along.begin(), along.end());
  for (std::size_t i = 0; i < along.size(); ++i) centres[i] = along[i].second;
  const std::size_t half = centres.size() / 2;
  bisect(centres.slice(0, half), squared);
  bisect(centres.slice(half, centres.size() - half), squared);
}

}  // namespace

std::vector<Row> order_centres(std::size_t count, const std::function<float(Row, Row)>& squared) {
  std::vector<Row> order = count_up(count);
  bisect(order, squared);
  return order;
}

}  // namespace warpknn::cpu
