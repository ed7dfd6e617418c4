#include "cuda/ivf/triangle_pruning.cuh"

#include "cuda/block/reduce.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/warp/distance.cuh"

namespace warpknn::cuda {
namespace {

/// For each IVF list, an upper bound over its rows of the distance to its centre plus
/// `beyond(position)`.
template <typename Beyond>
Buffer<float> extents(Context& context, const Dataset& data, const Assignments& assignments,
                      ReducedRows centres, Beyond beyond) {
  Buffer<float> bounds = zeros<float>(context, centres.rows);
  for_each<kTeam>(
      context.queue(), "list_extents", data.shape.rows,
      [centres, beyond, rows = data.reduced.view(), norms = data.norms.data(),
       assignments = assignments.nearest.data(), out = bounds.data()] __device__(std::size_t i) {
        const float score = team_pair_score(rows.row(i), centres.row(assignments[i]), rows.stride);
        if (lane() % kTeam != 0) return;
        const double offset = sqrt(double{score}) * rows.score_slack() + norms[i].residual;
        atomic_raise(&out[assignments[i]], __double2float_ru(offset + beyond(i)));
      });
  return bounds;
}

struct FixedReach {
  double reach;

  __device__ double operator()(std::size_t /*position*/) const { return reach; }
};

/// How far a query's true neighbours can be, judging by its candidate list.
struct CandidateReach {
  Lists<Candidate> lists;
  std::size_t others;
  const RowNorm* norms;
  ErrorModel error;

  __device__ double operator()(std::size_t position) const {
    return error.reach(norms[position], lists[position][others - 1]);
  }
};

/// `IvfMap::unpruned_lists`, if no neighbour is further from a query than `reach(position)`.
template <typename Beyond>
std::vector<std::uint8_t> ivf_lists_in_reach(Context& context, const ScanState& state,
                                             Beyond reach) {
  const ReducedRows centres = state.ivf_lists.centres.view();
  if (!state.sides.targets.error.prunes())
    return std::vector<std::uint8_t>(std::size_t{centres.rows} * centres.rows, 1);
  const Buffer<float> reaches =
      extents(context, state.sides.queries, state.assignments, centres, reach);
  const Buffer<std::uint8_t> unpruned_lists(context, std::size_t{centres.rows} * centres.rows);
  for_each(context.queue(), "unpruned_lists", unpruned_lists.size(),
           [centres, radii = state.ivf_lists.radii.data(),
            centre_scores = state.ivf_lists.centre_scores.data(), reaches = reaches.data(),
            unpruned_lists = unpruned_lists.data()] __device__(std::size_t pair) {
             const Row a = static_cast<Row>(pair) / centres.rows;
             const Row b = static_cast<Row>(pair) % centres.rows;
             unpruned_lists[pair] = IvfExtent{radii[a], reaches[a]}.may_need(
                 {radii[b], reaches[b]}, sqrt(double{centre_scores[pair]}) / centres.score_slack());
           });
  return unpruned_lists.to_host();
}

}  // namespace

void measure_ivf_lists(Context& context, const Dataset& data, IvfLists& ivf_lists) {
  const ReducedRows centres = ivf_lists.centres.view();
  ivf_lists.radii = extents(context, data, ivf_lists.assignments, centres, FixedReach{0});
  ivf_lists.centre_scores = Buffer<float>(context, std::size_t{centres.rows} * centres.rows);
  for_each<kTeam>(context.queue(), "centre_scores", ivf_lists.centre_scores.size(),
                  [centres, out = ivf_lists.centre_scores.data()] __device__(std::size_t pair) {
                    const Row a = static_cast<Row>(pair) / centres.rows;
                    const Row b = static_cast<Row>(pair) % centres.rows;
                    const float score =
                        team_pair_score(centres.row(a), centres.row(b), centres.stride);
                    if (lane() % kTeam == 0) out[pair] = score;
                  });
}

std::vector<std::uint8_t> prune_by_triangles(Context& context, const ScanState& state,
                                             std::size_t others) {
  const CandidateReach reach{state.lists, others, state.sides.queries.norms.data(),
                             state.sides.targets.error};
  return ivf_lists_in_reach(context, state, reach);
}

std::vector<std::uint8_t> ivf_lists_within(Context& context, const ScanState& state,
                                           double radius) {
  return ivf_lists_in_reach(context, state,
                            FixedReach{state.sides.targets.scaling.reduced_distance(radius)});
}

}  // namespace warpknn::cuda
