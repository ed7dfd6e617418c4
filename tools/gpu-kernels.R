# Launches every kernel of the package on small data, for compute-sanitizer to watch:
#
#   compute-sanitizer --tool memcheck --target-processes all Rscript tools/gpu-kernels.R [PART ...]
#
# Run it from the repository's root, on a package installed with WARPKNN_TEST_HOOKS=yes.
#
# The tests judge the results. Under a sanitizer they would take hours. For racecheck, install
# with NVCC_APPEND_FLAGS=-DWARPKNN_RACECHECK (src/cuda/block/ring.cuh), and filter no kernels:
# compute-sanitizer 2025.3.1 aborts if a filter leaves out a launch of clusters.

library(warpknn)
source("tests/testthat/helper-hooks.R")
stopifnot("Install warpknn with WARPKNN_TEST_HOOKS=yes." = has_hooks())
options(warpknn.device = "cuda", warpknn.threads = 2)
# Few columns would otherwise go to the k-d tree, and never reach the scans.
options(warpknn.test.scans_only = TRUE)
set.seed(1)

gaussian <- function(n, d) matrix(rnorm(n * d), n, d)
flat <- function(n, d) gaussian(n, 3) %*% gaussian(3, d) + 0.01 * gaussian(n, d)
# The device keeps these as float32.
whole <- function(x) round(1000 * x)
far_clusters <- function(n, d) 1e9 * gaussian(4, d)[rep_len(1:4, n), ] + gaussian(n, d)

graphs <- function() {
  one_round <- nn_descent(max_iterations = 1, start = "random")
  knn_graph(flat(301, 70), method = one_round)
  knn_graph(flat(290, 5), 260, metric = "correlation", method = "exact")
  knn_graph(whole(flat(131, 9)), metric = "manhattan", method = one_round)
  knn_graph(whole(flat(131, 9)), metric = "hamming", method = "exact")
  knn_graph(flat(301, 150), metric = "manhattan", method = "exact")
}

wide <- function() {
  x <- gaussian(150, 2050)
  for (data in list(x, whole(x))) knn_graph(data, 5, method = "exact")
  knn_search(whole(x), x[1:9, ], metric = "inner_product")
}

pruning <- function() {
  knn_graph(flat(4201, 20), 40, method = "nndescent")
  knn_graph(flat(4201, 130), 5, method = "exact")
  x <- flat(40001, 6)
  knn_graph(x, 5, method = "exact")
  knn_search(x, x[1:4200, ] + 0.01)
  knn_radius(x, 0.03)
}

portable <- function() {
  old <- options(warpknn.test.portable = TRUE)
  on.exit(options(old))
  x <- flat(301, 70)
  knn_graph(x, method = "exact")
  knn_search(knn_index(x, degree = 8), x[1:2, ], method = cagra(blocks = "multi"))
}

# Data for which the reduced-precision rows are too coarse, in each pairing of precisions.
doubles <- function() {
  x <- far_clusters(1200, 5)
  single <- rbind(whole(gaussian(1200, 5)), 2^80)
  knn_graph(x, method = "exact")
  knn_graph(single, method = "exact")
  knn_search(single, gaussian(9, 5), method = "exact")
  knn_search(whole(gaussian(500, 5)), gaussian(9, 5), method = "exact")
  # Only one late value shows that float32 will not do.
  late <- whole(gaussian(5000, 3))
  late[4999, 3] <- pi
  knn_graph(late, 3, method = "exact")
}

# The k-d tree, with heaps in shared memory and outside it, and with a part of a strip of columns.
trees <- function() {
  old <- options(warpknn.test.scans_only = FALSE, warpknn.test.trees_always = TRUE)
  on.exit(options(old))
  for (x in list(flat(4201, 19), whole(gaussian(4201, 2)))) {
    for (metric in c("euclidean", "manhattan")) {
      radius <- median(knn_graph(x, 5, metric = metric)$dist[, 5])
      knn_search(x, x[1:2101, ], 40, metric = metric, filter = 1:3000)
      knn_radius(x, radius, queries = x[1:9, ], metric = metric)
    }
    knn_graph(x, 5, group = c(sample(40, 4199, replace = TRUE), 41, 41))
  }
}

searches <- function() {
  x <- flat(401, 33)
  for (precision in c("single", "double")) {
    for (metric in c("cosine", "manhattan")) {
      index <- knn_index(x, metric = metric, degree = 16, precision = precision)
      for (blocks in c("single", "multi")) {
        for (count in c(2, 17)) knn_search(index, x[1:count, ], method = cagra(blocks = blocks))
      }
    }
    knn_search(index, x[1, ], method = cagra(persistent = TRUE))
    knn_search(index, x[1, ], method = cagra(itopk = 300, width = 40))
    knn_search(index, x[1, ], method = "exact")
  }
  # Large enough to have int8 codes.
  knn_search(knn_index(flat(1000, 8400), degree = 2), rnorm(8400), method = "exact")
  # And for a batch to scan them.
  coded <- flat(33000, 330)
  knn_search(knn_index(coded, degree = 2), coded[1:1000, ], method = "exact")
  knn_search(knn_index(x, degree = 4), x[1:40, ], method = "exact")
  index <- knn_remove(knn_add(index, flat(50, 33)), 1:9)
  filter <- rep_len(c(TRUE, TRUE, FALSE), 451)
  for (method in c("exact", "cagra")) knn_search(index, x[1:20, ], filter = filter, method = method)
  knn_release(index)
  knn_search(index, x[1:20, ], method = "cagra")
}

# Queries that the device holds, in each pairing of precisions.
products <- function() {
  x <- flat(301, 21)
  for (data in list(x, whole(x))) {
    knn_graph(data, 40, metric = "inner_product", self = FALSE)
    for (queries in list(x, whole(x))) knn_search(data, queries[1:9, ], metric = "inner_product")
  }
}

# Islands and copies, which leave rows for the repair of the graph to connect.
repairs <- function() {
  knn_index(far_clusters(600, 4), degree = 4)
  knn_index(gaussian(30, 3)[rep(1:30, 40), ], degree = 2)
  knn_index(diag(300), degree = 2)
}

sized <- function() {
  x <- flat(1500, 9)
  for (data in list(x, whole(x))) knn_radius(data, sd(data))
  knn_radius(whole(x), 500, queries = 1000 * x[1:50, ])
  x[1:200, ] <- 0
  for (weight in c("jaccard", "rank")) suppressWarnings(snn_graph(knn_graph(x), weight = weight))
}

layouts <- function() {
  # The copies make hubs, and the rest a graph that is large enough to be coarsened.
  x <- rbind(flat(2501, 5), matrix(100, 700, 5))
  nn <- knn_graph(x, 50)
  for (dims in c(2, 3, 5)) layout <- knn_umap(nn, dims = dims, epochs = 3)
  predict(layout, x[1:45, ], reference = x)
}

tsne <- function() {
  # Enough rows for the grid, whose periods take every kind of stage as the layout grows.
  x <- flat(5003, 5)
  layout <- knn_tsne(x, perplexity = 5, iterations = 22, init = "random")
  knn_tsne(flat(24577, 2), perplexity = 1, iterations = 22, init = "random") # Is reordered.
  for (width in c(1, 40, 55)) {
    layout$coords <- width * layout$coords / diff(range(layout$coords))
    predict(layout, x[1:45, ], reference = x, epochs = 1)
  }
  for (dims in 1:3) {
    # A whole fit comes near enough to rest for forces in double precision.
    layout <- knn_tsne(x[1:203, ], dims = dims)
    predict(layout, x[1:245, ], reference = x[1:203, ])
  }
}

clusters <- function() {
  # The copies have more edges than a table in shared memory holds.
  nn <- knn_graph(rbind(flat(1501, 5), matrix(100, 250, 5)), 20)
  stopifnot(identical(knn_cluster(nn)$cluster, snn_cluster(snn_graph(nn))$cluster))
}

containers <- function() {
  x <- Matrix::rsparsematrix(500, 300, 0.05, rand.x = rnorm)
  for (data in list(x, whole(x))) knn_graph(data)
  # An inverted index, whose windows are hashed for the rows of rare terms.
  terms <- sample(20000, 18000, TRUE, 1 / seq_len(20000))
  x <- Matrix::sparseMatrix(rep(1:6000, 3), terms, x = rnorm(18000), dims = c(6000, 20000))
  for (metric in c("cosine", "manhattan", "hamming")) {
    nn <- knn_search(x, x[1:200, ], metric = metric, filter = 1:5000)
    stopifnot("searching" %in% names(nn$info$phases))
  }
  knn_graph(x[1:500, ])
  # Common columns of small values, which a search skips.
  x <- cbind(x, 0.02 * gaussian(6000, 8))
  knn_search(x, x[1:200, ], metric = "cosine")
  old <- options(warpknn.gpu_memory = 16e6)
  on.exit(options(old))
  stopifnot(knn_graph(gaussian(9000, 300), method = "exact")$info$streamed)
}

diagnostics <- function() {
  for (twin in 0:1) run_twin(twin, 60000)
  accumulation_error(rnorm(64), rnorm(64))
  time_launches()
}

parts <- commandArgs(trailingOnly = TRUE)
if (length(parts) == 0) {
  parts <- c(
    "graphs", "wide", "pruning", "portable", "doubles", "searches", "repairs", "sized",
    "trees", "products", "layouts", "tsne", "clusters", "containers", "diagnostics"
  )
}
for (part in parts) {
  match.fun(part)()
  cat(part, "ran\n")
}
