#include "core/layout/start.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <vector>

#include "core/base/errors.h"
#include "core/base/loops.h"
#include "core/base/random.h"
#include "core/layout/pca.h"
#include "core/layout/spectral.h"

namespace warpknn {
namespace {

/// A vertex that starts far from the rest may never be pulled back, so none starts more standard
/// deviations out than this.
constexpr double kGreatestDeviation = 4;
constexpr double kNoise = 1e-4;
/// A component's standard deviation, as a share of the side of its box.
constexpr double kBoxShare = 0.15;
/// A small component beside a large one gets a long, thin box, along which it could be torn apart.
constexpr double kGreatestAspect = 2;

/// The ascending vertices of each connected component.
std::vector<std::vector<Row>> find_components(const WeightedGraph& graph, Progress& progress) {
  std::vector<std::vector<Row>> components;
  std::vector<bool> is_reached(graph.vertices());
  std::size_t visited = 0;
  for (Row root = 0; root < graph.vertices(); ++root) {
    if (is_reached[root]) continue;
    is_reached[root] = true;
    std::vector<Row>& members = components.emplace_back(1, root);
    for (std::size_t next = 0; next < members.size(); ++next) {
      if (++visited % 4096 == 0)
        progress.update(static_cast<double>(visited) / static_cast<double>(graph.vertices()));
      for (const Edge edge : graph[members[next]]) {
        if (!is_reached[edge.target]) members.push_back(edge.target);
        is_reached[edge.target] = true;
      }
    }
    std::sort(members.begin(), members.end());
  }
  return components;
}

/// Gives each component a box of its own in the first two dimensions, with an area in proportion to
/// its vertices, and its own spectral start within that.
class ComponentStarts {
 public:
  ComponentStarts(const WeightedGraph& graph, const std::vector<std::vector<Row>>& components,
                  const StartRequest& request, Workers& workers)
      : graph_(graph),
        request_(request),
        workers_(workers),
        axes_(std::min<std::size_t>(request.dims, 2)),
        local_(graph.vertices()),
        places_({graph.vertices(), request.dims}) {
    std::optional<Coordinates> scores;
    if (request.data != nullptr)
      scores = principal_scores(*request.data, axes_, request.seed, workers);
    for (const std::vector<Row>& members : components) {
      Component& component = components_.emplace_back(Component{&members, {}});
      for (Row i = 0; i < members.size(); ++i) {
        local_[members[i]] = i;
        for (std::size_t axis = 0; scores && axis < axes_; ++axis)
          component.centroid[axis] +=
              (*scores)[members[i]][axis] / static_cast<double>(members.size());
      }
    }
  }

  Coordinates run() && {
    divide(components_.begin(), components_.end(), {{0, 0}, whole_sides()});
    return std::move(places_);
  }

 private:
  using Point = std::array<double, 2>;
  struct Component {
    const std::vector<Row>* members;
    Point centroid;
  };
  /// Orders components by their centroids on one axis.
  struct Along {
    std::size_t axis;

    bool operator()(const Component& a, const Component& b) const {
      return a.centroid[axis] < b.centroid[axis];
    }
  };
  struct Box {
    Point corner;
    Point sides;
  };
  using Iterator = std::vector<Component>::iterator;

  /// The sides of the box around all components, in about the proportions of their centroids.
  Point whole_sides() const {
    const auto extent = [&](std::size_t axis) {
      const auto [low, high] =
          std::minmax_element(components_.begin(), components_.end(), Along{axis});
      return high->centroid[axis] - low->centroid[axis];
    };
    if (extent(0) <= extent(1)) return {1, 1};
    return {1, std::max(1 / kGreatestAspect, extent(1) / extent(0))};
  }

  /// Cuts the box across its longer side, with about half the vertices on either.
  void divide(Iterator first, Iterator end, Box box) {
    if (end - first == 1) return place(*first->members, box);
    const std::size_t axis = axes_ == 2 && box.sides[1] > box.sides[0] ? 1 : 0;
    std::stable_sort(first, end, Along{axis});
    const auto size_of = [](const Component& one) {
      return static_cast<double>(one.members->size());
    };
    double total = 0;
    for (auto one = first; one != end; ++one) total += size_of(*one);
    auto middle = first + 1;
    double before = size_of(*first);
    while (middle + 1 != end && 2 * before + size_of(*middle) < total) before += size_of(*middle++);

    Box low = box;
    low.sides[axis] *= before / total;
    box.corner[axis] += low.sides[axis];
    box.sides[axis] -= low.sides[axis];
    divide(first, middle, low);
    divide(middle, end, box);
  }

  void place(const std::vector<Row>& members, Box box) {
    Coordinates own({members.size(), request_.dims});
    if (members.size() > 1)
      own = spectral_coordinates(subgraph(members), request_.dims, request_.seed, workers_);
    own.standardise();
    own.clamp(0.5 / kBoxShare);
    const double least_side = axes_ == 1 ? box.sides[0] : std::min(box.sides[0], box.sides[1]);
    for (std::size_t dim = 0; dim < request_.dims; ++dim) {
      const double middle = dim < axes_ ? box.corner[dim] + box.sides[dim] / 2 : 0;
      const double side =
          dim < axes_ ? std::min(box.sides[dim], kGreatestAspect * least_side) : least_side;
      for (std::size_t i = 0; i < members.size(); ++i)
        places_[members[i]][dim] = middle + kBoxShare * side * own[i][dim];
    }
  }

  WeightedGraph subgraph(const std::vector<Row>& members) const {
    std::vector<Row> degrees(members.size());
    for (std::size_t i = 0; i < members.size(); ++i) degrees[i] = graph_[members[i]].size();
    WeightedGraph part(degrees);
    for_each_index(members.size(), workers_, [&](std::size_t i) {
      std::transform(graph_[members[i]].begin(), graph_[members[i]].end(), part[i].begin(),
                     [&](Edge edge) {
                       return Edge{local_[edge.target], edge.weight};
                     });
    });
    return part;
  }

  const WeightedGraph& graph_;
  const StartRequest& request_;
  Workers& workers_;
  std::size_t axes_;
  /// Each vertex's number within its component.
  std::vector<Row> local_;
  std::vector<Component> components_;
  Coordinates places_;
};

Coordinates unscaled_start(const WeightedGraph& graph, const StartRequest& request,
                           Workers& workers) {
  if (request.kind == StartKind::given) return *request.given;
  if (request.kind == StartKind::random)
    return Coordinates::random({graph.vertices(), request.dims}, request.seed);
  if (request.kind == StartKind::pca)
    return principal_scores(*request.data, request.dims, request.seed, workers);
  const std::vector<std::vector<Row>> components = find_components(graph, workers.progress());
  if (components.size() == 1)
    return spectral_coordinates(graph, request.dims, request.seed, workers);
  return ComponentStarts(graph, components, request, workers).run();
}

}  // namespace

Coordinates start_layout(const WeightedGraph& graph, const StartRequest& request,
                         Workers& workers) {
  Coordinates places = unscaled_start(graph, request, workers);
  // One far row would otherwise set the scale, and leave the rest closer together than the noise.
  if (request.kind == StartKind::given || request.kind == StartKind::pca)
    places.compress_outliers();
  if (!places.standardise() && request.kind == StartKind::given)
    throw InputError("Its rows are all equal, so they say nothing about where to start.");
  const Coordinates noise = Coordinates::random(places.shape(), mix(request.seed, 1));
  places.clamp(kGreatestDeviation - kNoise);
  for_each_index(places.rows(), workers, [&](std::size_t row) {
    for (std::size_t dim = 0; dim < places.dims(); ++dim)
      places[row][dim] += kNoise * noise[row][dim];
  });
  return places;
}

}  // namespace warpknn
