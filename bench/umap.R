# Times knn_umap() of a set's graph at k = 15, beside uwot's layout of it, and scores both.
#
#   Rscript bench/umap.R DATA SET THREADS [SEEDS]
#
# DATA is the folder that make_data.py wrote. SET is one of its sets, or one of mlbench's, such as
# Satellite. With SEEDS of 0, uwot is left out.

library(warpknn)
bench <- new.env()
sys.source("bench/sets.R", bench)

args <- commandArgs(trailingOnly = TRUE)
threads <- as.integer(args[[3]])
seeds <- if (length(args) > 3) as.integer(args[[4]]) else 5
options(warpknn.threads = threads)

# The columns of mlbench's sets are numbers or flags, apart from the class.
read_mlbench <- function(name) {
  table <- get(utils::data(list = name, package = "mlbench", envir = environment()))
  data.matrix(Filter(function(column) nlevels(column) <= 2, table))
}
is_made <- length(bench$set_path(args[[1]], args[[2]])) > 0
x <- if (is_made) bench$read_set(args[[1]], args[[2]]) else read_mlbench(args[[2]])
nn <- knn_graph(x, k = 15)

set.seed(1)
triplets <- matrix(sample(nrow(x), 60000, replace = TRUE), ncol = 3)
is_nearer <- function(rows) {
  from_first <- function(j) rowSums((rows[triplets[, 1], ] - rows[triplets[, j], ])^2)
  from_first(2) < from_first(3)
}
truth <- is_nearer(x)

report <- function(label, lay_out) {
  runs <- vapply(seq_len(max(seeds, 1)), numeric(3), FUN = function(seed) {
    run <- bench$timed(function() lay_out(seed))
    near <- knn_graph(run$result, 14, self = FALSE)$idx
    kept <- sum(vapply(2:15, function(j) sum(near == nn$idx[, j]), numeric(1))) / length(near)
    c(run$seconds, kept, mean(is_nearer(run$result) == truth))
  })
  cat(sprintf(
    "%s: median %.2f s, mean kept %.3f, mean triplets %.3f\n",
    label, median(runs[1, ]), mean(runs[2, ]), mean(runs[3, ])
  ))
}

report("warpknn", function(seed) knn_umap(nn, seed = seed)$coords)
if (seeds > 0) {
  report("uwot", function(seed) {
    set.seed(seed)
    uwot::umap(x, nn_method = nn, min_dist = 0.1, n_threads = threads, n_sgd_threads = threads)
  })
} else {
  cat(sprintf("Peak memory: %.0f MB\n", bench$peak_bytes(function() knn_umap(nn))$bytes / 1e6))
}
