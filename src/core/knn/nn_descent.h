// The approximate route: a start, rounds of NN-descent (Dong, Charikar and Li, 2011), and an
// audit of the recall.
#pragma once

#include <optional>

#include "core/knn/exact.h"
#include "core/knn/graph.h"

namespace warpknn {

/// What the approximate route costs on data with the usual amount of structure, in scanned pairs
/// and without the samples that it solves exactly.
double descent_pairs(Shape shape, std::size_t ivf_lists, const DeviceTraits& traits);

/// The longest lists that any attempt uses.
std::size_t longest_list(const DescentSettings& settings, std::size_t others);

/// Answers every row. Under Method::automatic it gives up, and returns nothing, once exact search
/// looks cheaper than going on; the cells are then pruned and ready for that.
std::optional<GraphReport> solve_by_descent(GraphEngine& engine, Problem& problem,
                                            const GraphRequest& request);

/// Makes one attempt under Method::descent, and leaves its lists unanswered and unaudited.
void settle_lists(GraphEngine& engine, Problem& problem, const GraphRequest& request);

}  // namespace warpknn
