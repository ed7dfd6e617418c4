# Times whole knn_graph() calls, from a double matrix to the result.
#
#   Rscript bench/graph.R DATA DEVICE [SET ...]
#
# DATA is the folder that make_data.py wrote.

library(warpknn)
bench <- new.env()
sys.source("bench/sets.R", bench)

one_round <- nn_descent(degree = 10, intermediate_degree = 20, max_iterations = 1)
jobs <- list(
  fashion = list(
    exact = list(k = 15, method = "exact"),
    nndescent = list(k = 15, method = "nndescent")
  ),
  wide = list(
    exact = list(k = 10, method = "exact"),
    `one round` = list(k = 10, method = one_round)
  ),
  pcs50 = list(auto = list(k = 15), auto = list(k = 91), exact = list(k = 15, method = "exact")),
  gauss = list(auto = list(k = 15)),
  shifted = list(auto = list(k = 15))
)

args <- commandArgs(trailingOnly = TRUE)
for (set in if (length(args) > 2) args[-(1:2)] else names(jobs)) {
  x <- bench$read_set(args[1], set)
  for (i in seq_along(jobs[[set]])) {
    job <- jobs[[set]][[i]]
    graph <- function(...) knn_graph(x, ..., device = args[2])
    runs <- bench$time_runs(function() do.call(graph, job), times = 5)
    info <- runs$result$info
    label <- paste0(set, ", k = ", job$k, ", ", names(jobs[[set]])[i])
    cat(label, ": ", bench$format_runs(runs), "\n", sep = "")
    if (info$method != "exact") {
      truth <- knn_recall(runs$result, graph(k = job$k, method = "exact"))
      cat(sprintf(
        "  recall %.4f, reported %.4f; %d probes, %d rounds\n",
        truth, info$recall, info$probes, info$iterations
      ))
    }
    bench$print_phases(info$phases)
  }
}
