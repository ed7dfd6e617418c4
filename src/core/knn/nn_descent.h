// The approximate route: a start, rounds of NN-descent (Dong, Charikar and Li, 2011), and an
// audit of the recall.
#pragma once

#include <optional>

#include "core/knn/exact.h"
#include "core/knn/exact_graph.h"

namespace warpknn {

/// What the approximate route costs on data with the usual amount of structure, in scanned pairs
/// and without the samples that it solves exactly.
double descent_pairs(Shape shape, std::size_t ivf_lists, const DeviceTraits& traits);

/// The longest lists that any attempt uses.
std::size_t longest_list(const DescentSettings& settings, std::size_t others);

/// Answers every row of `sorted`. Under
/// Method::automatic it turns to exact search as soon as that looks nearly as cheap as going on.
DeviceGraphResult graph_by_descent(const SortedRows& sorted, const GraphRequest& request);

/// Makes one attempt under Method::descent, without answers or a validation sample. Returns the
/// scan, whose candidate lists are then ready to become a search graph.
DescentScan& settle_lists(const SortedRows& sorted, const GraphRequest& request);

}  // namespace warpknn
