# Times "auto" beside the named methods, for searches of 1, 100 and 10,000 queries at k = 10.
#
#   Rscript bench/choices.R DATA DEVICE SET...
#
# The last 10,000 rows of a set are the queries, and the others are indexed.

library(warpknn)
bench <- new.env()
sys.source("bench/sets.R", bench)

args <- commandArgs(trailingOnly = TRUE)
options(warpknn.device = args[[2]])
methods <- c("auto", "exact", "cagra")

# Each method's milliseconds for a batch of `size`. Small batches differ, so their time is the mean
# of several. The methods take turns, so that none gets all of R's garbage or of a busy spell. Quick
# turns vary most, so there are as many as take about a second, from 5 to 101.
# A method that follows one with the same route finds the caches and the branch predictor ready, and
# looks up to 1.4 times as fast. So the order is random, and each starts with an untimed pass.
time_batches <- function(index, queries, size) {
  batches <- lapply(seq_len(min(nrow(queries) / size, ceiling(100 / sqrt(size)))), function(i) {
    queries[(i - 1) * size + seq_len(size), , drop = FALSE]
  })
  time_method <- function(method) {
    search <- function() for (batch in batches) knn_search(index, batch, method = method)
    search()
    bench$timed(search)$seconds
  }
  take_turns <- function() vapply(sample(methods), time_method, numeric(1))[methods]
  seconds <- replicate(min(max(ceiling(0.5 / sum(take_turns())), 5), 101), take_turns())
  1000 * apply(seconds, 1, median) / length(batches)
}

for (set in args[-(1:2)]) {
  x <- bench$read_set(args[[1]], set)
  queries <- x[nrow(x) - 9999:0, ]
  index <- knn_index(x[seq_len(nrow(x) - 10000), ])
  for (size in c(1, 100, 10000)) {
    ms <- time_batches(index, queries, size)
    cat(sprintf(
      "%s, %d: %s; ratio %.2f\n",
      set, size, toString(sprintf("%s %.3f ms", methods, ms)), ms[[1]] / min(ms[-1])
    ))
  }
}
