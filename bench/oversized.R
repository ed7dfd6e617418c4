# Builds the graph of a vector file in a process whose address space is capped at a third of the
# file's size. Linux only.
#
#   Rscript bench/oversized.R DATA MEGABYTES
#
# MEGABYTES is the cap. The file has 1,536 columns, and is made once in the folder DATA.

args <- commandArgs(trailingOnly = TRUE)
cap <- 1e6 * as.numeric(args[[2]])
cols <- 1536
block <- 5000
rows <- block * ceiling(3 * cap / (4 * cols * block))
path <- file.path(args[[1]], sprintf("oversized-%d.fbin", rows))

# Overlapping clusters in 12 dimensions, spread over all the columns, with noise.
make_file <- function() {
  set.seed(1)
  centres <- matrix(rnorm(12 * 100, sd = 2), 12)
  axes <- matrix(rnorm(cols * 12), cols)
  file <- file(path, "wb")
  on.exit(close(file))
  writeBin(as.integer(c(rows, cols)), file, endian = "little")
  for (i in seq_len(rows / block)) {
    points <- centres[, sample(100, block, TRUE)] + rnorm(12 * block)
    writeBin(c(axes %*% points) + runif(cols * block), file, size = 4, endian = "little")
  }
}

measure <- function(path) {
  bench <- new.env()
  sys.source("bench/sets.R", bench)
  x <- warpknn::read_vectors(path, lazy = TRUE)
  nn <- warpknn::knn_graph(x, device = "cpu")
  cat(sprintf(
    "%d x %d, %.0f MB: %.1f s by %s, recall %.4f, peak %.0f MB mapped and %.0f MB resident\n",
    nrow(x), ncol(x), file.size(path) / 1e6, nn$info$seconds, nn$info$method, nn$info$recall,
    bench$host_bytes("VmPeak") / 1e6, bench$host_bytes("VmHWM") / 1e6
  ))
  bench$print_phases(nn$info$phases)
  first <- warpknn::read_vectors(path, rows = 1:1000)
  truth <- warpknn::knn_search(x, first, 15, method = "exact", device = "cpu")$idx[, -1]
  hits <- vapply(1:1000, function(i) mean(nn$idx[i, -1] %in% truth[i, ]), 1)
  cat(sprintf("recall of 1,000 rows against exact search: %.4f\n", mean(hits)))
}

if (length(args) > 2) {
  measure(path)
} else {
  if (!file.exists(path)) make_file()
  # A threaded BLAS would reserve much of the cap for itself.
  command <- "ulimit -v %.0f && OPENBLAS_NUM_THREADS=1 Rscript bench/oversized.R %s %s capped"
  quit(status = system(sprintf(command, cap / 1024, shQuote(args[[1]]), args[[2]])))
}
