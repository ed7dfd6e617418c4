#include "core/batched/routing.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/base/loops.h"
#include "core/data/row_blocks.h"

namespace warpknn {
namespace {

constexpr std::size_t kRankGrowth = 4;
/// Rankings are held for one piece of the queries at a time, and have this many entries. Where the
/// host's memory is the limit, they have about one for each query of all the pieces.
constexpr std::size_t kLeastRanked = std::size_t{1} << 16;
constexpr std::size_t kMostRanked = std::size_t{1} << 23;

float ratio_of(Neighbour centre, Neighbour own) {
  return centre.distance > own.distance ? static_cast<float>(centre.distance / own.distance) : 1;
}

/// What any mapped distance may lose to rounding, beside a share of itself. Mapping rounds a unit
/// row, and other distances may underflow.
double absolute_error(const Scaling& scaling) {
  if (is_angular(scaling.metric)) return 0x1p-40;
  return 0x1p-500 + scaling.mapped_distance(std::numeric_limits<double>::denorm_min());
}

/// Proves that an IVF list has no member within a query's radius. Both proofs use only that a
/// member is no farther from its own centre than from the query's.
class ListBounds {
 public:
  ListBounds(const Scaling& scaling, double absolute_error, Neighbour own, double radius)
      : scaling_(scaling),
        absolute_error_(absolute_error),
        near_(scaling.mapped_distance(own.distance)),
        radius_(scaling.mapped_distance(radius)) {}

  /// By the triangle inequality, which then also rules out every centre that is farther.
  bool is_too_far(Neighbour centre) const {
    const double far = scaling_.mapped_distance(centre.distance);
    return far - near_ > 2 * radius_ + 8 * error(far);
  }

  /// By the hyperplane between the two centres, which are `gap` apart. Only in the l2 norm.
  bool is_across_border(Neighbour centre, double gap) const {
    const double far = scaling_.mapped_distance(centre.distance);
    const double rounding = 16 * error(far) * (far + radius_ + error(far));
    return (far - near_) * (far + near_) > 2 * radius_ * gap + rounding;
  }

 private:
  /// The most by which any mapped distance in either proof may have been rounded.
  double error(double far) const {
    return (scaling_.cols + 16) * 0x1p-48 * (far + radius_) + absolute_error_;
  }

  const Scaling& scaling_;
  double absolute_error_;
  double near_;
  double radius_;
};

}  // namespace

template <typename Take>
void IvfRouter::rank(const Queries& queries, const std::vector<Row>& numbers, std::size_t width,
                     Take take) const {
  const std::size_t entries = space_.batched_scan.is_host()
                                  ? std::clamp(numbers.size(), kLeastRanked, kMostRanked)
                                  : kMostRanked;
  const std::size_t step = ceil_div(entries, width);
  for (std::size_t first = 0; first < numbers.size(); first += step) {
    const std::vector<Row> piece(&numbers[first],
                                 numbers.data() + std::min(first + step, numbers.size()));
    take(piece, nearest_centres(space_, centres_, queries.subset(piece), width));
  }
}

template <typename Take>
void IvfRouter::for_each_ranking(const Queries& queries, const std::vector<Row>& numbers,
                                 std::size_t width, Take take) const {
  rank(queries, numbers, width, [&](const std::vector<Row>& piece, const Nearest& rankings) {
    for_each_in_turn(piece.size(), space_.workers.progress(), [&](Row i) { take(rankings[i]); });
  });
}

IvfRouter::IvfRouter(const BatchedSpace& space, std::vector<double> centres)
    : space_(space), centres_(std::move(centres)), absolute_error_(absolute_error(space.scaling)) {
  if (space.scaling.norm() != Norm::l2) return;
  const std::size_t count = ivf_lists();
  const IndexRows rows(centres_.data(), {count, space.scaling.cols});
  gaps_.resize(count * count);
  double* line = gaps_.data();
  for_each_ranking(Queries(rows, {space.scaling, std::nullopt}), count_up(count), count,
                   [&](const Neighbour* ranking) {
                     for (std::size_t i = 0; i < count; ++i)
                       line[ranking[i].row] = space.scaling.mapped_distance(ranking[i].distance);
                     line += count;
                   });
}

std::vector<Row> IvfRouter::own_lists(const Queries& queries,
                                      const std::vector<Row>& numbers) const {
  std::vector<Row> own;
  own.reserve(numbers.size());
  for_each_ranking(queries, numbers, 1,
                   [&](const Neighbour* ranking) { own.push_back(ranking[0].row); });
  return own;
}

std::vector<float> IvfRouter::ratios(const Queries& queries,
                                     const std::vector<Row>& numbers) const {
  const std::size_t count = ivf_lists();
  std::vector<float> table(numbers.size() * count);
  float* line = table.data();
  for_each_ranking(queries, numbers, count, [&](const Neighbour* ranking) {
    for (std::size_t i = 0; i < count; ++i) line[ranking[i].row] = ratio_of(ranking[i], ranking[0]);
    line += count;
  });
  return table;
}

bool IvfRouter::choose_visits(Row query, const Neighbour* ranking, std::size_t width,
                              const Reach& reach, std::uint8_t* is_visited) const {
  const std::size_t count = ivf_lists();
  const Neighbour own = ranking[0];
  const ListBounds bounds(space_.scaling, absolute_error_, own, reach.radius(query));
  const auto reaches = [&](Neighbour centre) {
    return ratio_of(centre, own) <= reach.most && !bounds.is_too_far(centre);
  };
  if (width < count && reaches(ranking[width - 1])) return false;
  is_visited[0] = reach.includes_own ? 1 : 0;
  for (std::size_t i = 1; i < width && reaches(ranking[i]); ++i) {
    const Neighbour centre = ranking[i];
    if (ratio_of(centre, own) <= reach.above) continue;
    if (gaps_.empty() || !bounds.is_across_border(centre, gaps_[own.row * count + centre.row]))
      is_visited[i] = 1;
  }
  return true;
}

std::size_t IvfRouter::route(const Queries& queries, std::vector<Row> numbers, const Reach& reach,
                             const std::function<void(Row, Row)>& visit) const {
  if (reach.most <= reach.above && !reach.includes_own) return 0;
  std::size_t readings = 0;
  for (std::size_t ranks = kFirstRanks; !numbers.empty(); ranks *= kRankGrowth) {
    const std::size_t width = std::min(ranks, ivf_lists());
    std::vector<Row> further;
    rank(queries, numbers, width, [&](const std::vector<Row>& piece, const Nearest& rankings) {
      std::vector<std::uint8_t> is_visited(piece.size() * width);
      std::vector<std::uint8_t> is_settled(piece.size());
      for_each_index(piece.size(), space_.workers, [&](std::size_t i) {
        is_settled[i] =
            choose_visits(piece[i], rankings[i], width, reach, &is_visited[i * width]) ? 1 : 0;
      });
      for_each_in_turn(piece.size(), space_.workers.progress(), [&](std::size_t i) {
        if (is_settled[i] == 0) return further.push_back(piece[i]);
        for (std::size_t place = 0; place < width; ++place) {
          if (is_visited[i * width + place] != 0) visit(piece[i], rankings[i][place].row);
        }
      });
    });
    readings += std::exchange(numbers, std::move(further)).size();
  }
  return readings;
}

}  // namespace warpknn
