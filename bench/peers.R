# Times the graph of Fashion-MNIST on the CPU beside RcppHNSW's, at the same threads.
#
#   Rscript bench/peers.R DATA THREADS

library(warpknn)
bench <- new.env()
sys.source("bench/sets.R", bench)

args <- commandArgs(trailingOnly = TRUE)
threads <- as.integer(args[2])
x <- bench$read_set(args[1], "fashion")
truth <- knn_graph(x, 15, method = "exact", threads = threads)

report <- function(label, run) {
  seconds <- system.time(idx <- run()$idx)[["elapsed"]]
  hits <- vapply(2:15, function(j) mean(rowSums(idx == truth$idx[, j]) > 0), numeric(1))
  cat(sprintf("%-42s %6.2f s, recall %.4f\n", label, seconds, mean(hits)))
}

report("warpknn", function() knn_graph(x, 15, device = "cpu", threads = threads))
for (ef in list(c(50, 30), c(200, 15))) {
  report(sprintf("RcppHNSW, M = 16, build ef = %d, ef = %d", ef[1], ef[2]), function() {
    RcppHNSW::hnsw_knn(x, 15, M = 16, ef_construction = ef[1], ef = ef[2], n_threads = threads)
  })
}
