# Times knn_index() and knn_search() on the `shifted` set: its first 1,000,000 rows are indexed,
# and its last 10,000 are the queries.
#
#   Rscript bench/search.R DATA DEVICE

library(warpknn)
bench <- new.env()
sys.source("bench/sets.R", bench)

args <- commandArgs(trailingOnly = TRUE)
options(warpknn.device = args[2])
x <- bench$read_set(args[1], "shifted")
queries <- x[nrow(x) - 9999:0, ]
x <- x[1:1e6, ]

runs <- bench$time_runs(function() knn_index(x), times = 2)
index <- runs$result
cat("index: ", bench$format_runs(runs), "\n", sep = "")
if (args[2] != "cpu") {
  invisible(gc())
  beyond_graph <- warpknn:::bytes_in_use() - 4 * 64 * nrow(x)
  cat(sprintf("  on the device: %.2f times the float32 rows\n", beyond_graph / (4 * length(x))))
}
rm(x)

truth <- knn_search(index, queries, method = "exact")
batch <- function(label, ...) {
  runs <- bench$time_runs(function() knn_search(index, queries, ...), times = 5)
  info <- runs$result$info
  cat("10,000 queries, ", label, ": ", bench$format_runs(runs), "\n", sep = "")
  cat(sprintf(
    "  %s, itopk %d; recall %.4f, reported %.4f\n",
    info$method, info$itopk, knn_recall(runs$result, truth), info$recall
  ))
  bench$print_phases(info$phases)
}
batch("recall 0.95", recall = 0.95)
batch("recall 0.99")
batch("cagra, recall 0.95", method = "cagra", recall = 0.95)
batch("exact", method = "exact")

singles <- lapply(1:1000, function(i) queries[i, ])
one_by_one <- function(label, method) {
  search <- function(query) knn_search(index, query, method = method, recall = 0.95)$idx
  runs <- bench$time_runs(function() lapply(singles, search), times = 3)
  found <- do.call(rbind, runs$result)
  hits <- vapply(1:10, function(j) mean(rowSums(found == truth$idx[1:1000, j]) > 0), numeric(1))
  cat("1,000 calls of one query, ", label, ": ", bench$format_runs(runs), "\n", sep = "")
  cat(sprintf("  recall %.4f\n", mean(hits)))
  bench$print_phases(knn_search(index, singles[[1]], method = method, recall = 0.95)$info$phases)
}
one_by_one("auto", "auto")
one_by_one("one block", cagra(blocks = "single"))
one_by_one("persistent", cagra(persistent = TRUE))
