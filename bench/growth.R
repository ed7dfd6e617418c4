# Times jobs that could compare every pair of rows, at ROWS and at four times as many. Comparing
# every pair would then take 16 times as long.
#
#   Rscript bench/growth.R DEVICE ROWS

library(warpknn)
bench <- new.env()
sys.source("bench/sets.R", bench)

args <- commandArgs(trailingOnly = TRUE)
on_cpu <- args[[1]] == "cpu"
sizes <- c(1, 4) * as.numeric(args[[2]])
options(warpknn.device = args[[1]])

normal <- function(rows, cols) matrix(rnorm(rows * cols), rows)

# Overlapping clusters of eight dimensions in 64 columns. Each observation is a column.
clusters <- local({
  set.seed(1)
  rows <- max(sizes)
  near <- normal(8, 100)[, sample(100, rows, TRUE)] + 0.4 * normal(8, rows)
  normal(64, 8) %*% near + runif(64 * rows, 0, 0.2)
})

# The host must hold the result, so its cap grows with the rows. A GPU's stays the same.
streamed <- function(verb, ...) {
  function(rows) {
    x <- clusters[, seq_len(rows)]
    function() {
      old <- options(warpknn.cpu_memory = if (on_cpu) 600 * rows, warpknn.gpu_memory = 2e8)
      on.exit(options(old))
      nn <- verb(x, ..., transposed = TRUE)
      stopifnot(nn$info$streamed)
      nn
    }
  }
}

# Places around 200 centres, in files of 12,500 rows. They are denser as they are more.
sharded <- function(verb) {
  function(rows) {
    x <- normal(200, 2)[sample(200, rows, TRUE, 1 / 1:200), ] + 0.01 * normal(rows, 2)
    files <- lapply(split(seq_len(rows), ceiling(seq_len(rows) / 12500)), function(some) {
      write_vectors(x[some, ], tempfile(fileext = ".fbin"))
    })
    function() verb(knn_shards(unlist(files)), rows)
  }
}

rare_words <- function(metric) {
  function(rows) {
    x <- Matrix::sparseMatrix(rep(seq_len(rows), 2), sample(rows, 2 * rows, TRUE), x = 1)
    function() knn_graph(x, metric = metric, self = FALSE)
  }
}

# Each makes data of so many rows, and returns the call to time.
jobs <- list(
  "streamed graph" = streamed(knn_graph),
  "streamed exact graph" = streamed(knn_graph, method = "exact"),
  "streamed search for every row" = streamed(function(x, ...) knn_search(x, x, ...)),
  "streamed graph of inner products" = streamed(knn_graph, metric = "inner_product", self = FALSE),
  "texts of two rare words" = rare_words("cosine"),
  "the same by inner product" = rare_words("inner_product"),
  "eight columns of categories" = function(rows) {
    x <- round(2 * normal(rows, 3) %*% normal(3, 8) + normal(rows, 8))
    function() knn_graph(x, metric = "hamming")
  }
)
if (on_cpu) {
  jobs[["places in shards"]] <- sharded(function(x, rows) knn_graph(x))
  jobs[["the same as queries"]] <- sharded(function(x, rows) knn_search(x, x))
  jobs[["the same by radius"]] <- sharded(function(x, rows) knn_radius(x, 0.1 / sqrt(rows)))
}

invisible(knn_graph(normal(1000, 2)))
for (name in names(jobs)) {
  runs <- lapply(sizes, function(rows) {
    set.seed(1)
    call <- jobs[[name]](rows)
    gc()
    bench$timed(call)
  })
  seconds <- vapply(runs, `[[`, numeric(1), "seconds")
  cat(sprintf(
    "%s: %.3g s, then %.3g s; %.1f times; %s\n",
    name, seconds[[1]], seconds[[2]], seconds[[2]] / seconds[[1]],
    toString(runs[[2]]$result$info$method)
  ))
}
