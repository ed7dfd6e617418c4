# Times the graph of `shifted` under a cap of 1 GB on GPU memory, beside the uncapped one.
#
#   Rscript bench/capped.R DATA

library(warpknn)
bench <- new.env()
sys.source("bench/sets.R", bench)

options(warpknn.device = "cuda")
x <- bench$read_set(commandArgs(trailingOnly = TRUE), "shifted")

graph <- function(label, cap, method) {
  old <- options(warpknn.gpu_memory = cap)
  on.exit(options(old))
  nn <- knn_graph(x, method = method)
  info <- nn$info
  cat(sprintf("%s: %.2f s by %s, %d probes\n", label, info$seconds, info$method, info$probes))
  bench$print_phases(nn$info$phases)
  nn
}

invisible(knn_graph(x[1:1000, ]))
approximate <- graph("capped", 1e9, "auto")
exact <- graph("capped", 1e9, "exact")
whole <- graph("uncapped", Inf, "exact")
stopifnot(identical(exact$idx, whole$idx), identical(exact$dist, whole$dist))
recall <- knn_recall(approximate, whole)
cat(sprintf("recall %.4f, reported %.4f\n", recall, approximate$info$recall))
