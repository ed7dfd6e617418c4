# Times whole snn_graph() calls for pcs50 at k = 20, and measures their memory on Linux. On the CPU,
# Seurat's own routine runs beside them if it is installed. It has one thread.
#
#   Rscript bench/snn.R DATA DEVICE [THREADS [ROWS]]
#
# DATA is the folder that make_data.py wrote.

library(warpknn)
bench <- new.env()
sys.source("bench/sets.R", bench)

# Runs `run` once, and prints how far that raised the memory of the process.
print_peak <- function(run) {
  measured <- bench$peak_bytes(run)
  graph <- measured$result
  peak <- measured$bytes
  size <- as.numeric(utils::object.size(graph))
  cat(sprintf(
    "  %d entries, %.0f MB; peak %.0f MB, %.2f times the result\n",
    length(graph@x), size / 1e6, peak / 1e6, peak / size
  ))
  invisible(graph)
}

args <- commandArgs(trailingOnly = TRUE)
device <- args[2]
threads <- if (length(args) > 2) as.integer(args[3])
x <- bench$read_set(args[1], "pcs50")
if (length(args) > 3) {
  x <- x[seq_len(as.integer(args[4])), ]
}
nn <- knn_graph(x, k = 20)
rm(x)

ours <- function() snn_graph(nn, device = device, threads = threads)
runs <- bench$time_runs(ours, times = 3)
runs$result <- NULL
cat("snn_graph, ", nrow(nn$idx), " rows, ", device, ": ", bench$format_runs(runs), "\n", sep = "")
graph <- print_peak(ours)

if (device == "cpu" && requireNamespace("Seurat", quietly = TRUE)) {
  seurat <- function() utils::getFromNamespace("ComputeSNN", "Seurat")(nn$idx, 1 / 15)
  seconds <- NULL
  cat("Seurat ", format(utils::packageVersion("Seurat")), "\n", sep = "")
  theirs <- print_peak(function() {
    seconds <<- system.time(value <- seurat())[["elapsed"]]
    value
  })
  cat(sprintf("  %.2f s, %.1f times as long\n", seconds, seconds / median(runs$seconds)))
  stopifnot(identical(theirs, graph))
}
