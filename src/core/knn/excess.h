// How far queries must probe by excess (see ExcessProbe), judging by a sample that has been solved
// exactly. A probe finds the neighbours in the IVF lists that it scans, so the excesses of the
// sample's true neighbours show its recall without running it.
#pragma once

#include <vector>

#include "core/knn/recall.h"

namespace warpknn {

/// The recall that some solved queries, whose neighbours have these `excesses`, would reach by
/// probing to `limit`. `answers` has the number of queries that they stand for, and of their
/// neighbours.
Recall recall_within(Shape answers, const std::vector<float>& excesses, float limit);

/// The limit at which that recall passes `target` by two standard errors.
float needed_excess(Shape answers, const std::vector<float>& excesses, double target);

}  // namespace warpknn
