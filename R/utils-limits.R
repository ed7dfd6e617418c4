# The limits and rules that R shares with the core. The core defines them, and `cpp_limits()` in
# src/r_utils.cpp lists them. They are filled in as the package is loaded, so use them only inside
# functions.

max_observations <- max_variables <- NULL
max_edges <- max_degree <- max_intermediate_degree <- NULL
max_itopk <- max_beam_width <- precision_names <- NULL

# A neighbour is a hit up to `hit_factor` times the last true distance. No sample shows a recall
# above `best_sampled_recall`. A batch of at least `validated_queries` has its recall measured.
# A reported recall is within `recall_tolerance` of the truth.
hit_factor <- best_sampled_recall <- validated_queries <- recall_tolerance <- NULL

# The `distance_metrics` are those under which a row is at distance 0 from itself, and no other row
# is nearer. They come first in `metric_names`, which is the order in which messages list them.
metric_names <- distance_metrics <- NULL

load_limits <- function(namespace) {
  limits <- cpp_limits()
  limits$distance_metrics <- setdiff(limits$metric_names, "inner_product")
  limits$metric_names <- union(limits$distance_metrics, limits$metric_names)
  list2env(limits, namespace)
}
