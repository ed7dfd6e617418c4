# Streamed graphs and searches that are large enough for IVF lists (src/core/batched/list_search.h).

on_cpu <- function() {
  getOption("warpknn.device") == "cpu"
}

# Enough rows to repay lists on the default device.
listed_rows <- function() {
  if (on_cpu()) 33000 else 1e6
}

# Streams that many rows, with `bytes` for each on the CPU.
streaming <- function(bytes, code) {
  if (!on_cpu()) empty_cache()
  under_cap(if (on_cpu()) bytes * listed_rows() else 4e7, code)
}

used_lists <- function(nn) {
  nn$info$streamed && "scanning cells" %in% names(nn$info$phases) &&
    !identical(nn$info$cells, 0L)
}

# Rounded values near a plane, so that many distances tie across the borders of lists.
tied_rows <- function(n) {
  round(sqrt(n) / 4 * matrix(stats::runif(2 * n), n) %*% gaussian_rows(2, 24)) + 0.5
}

test_that("an exact graph visits only near lists, and is the one that is built whole", {
  withr::local_seed(1)
  for_each_worker_device(function(device) {
    n <- listed_rows()
    x <- tied_rows(n)
    for (metric in c("euclidean", if (!on_cpu()) c("manhattan", "cosine"))) {
      graph <- function() knn_graph(x, 3, metric = metric, method = "exact")
      nn <- streaming(250, graph())
      faults <- c(
        graph_faults(nn, oracle(x, metric, c(1, n)), 3),
        exact_agreement_faults(nn, graph()),
        lacking("lists" = used_lists(nn))
      )
      expect_no_faults(faults, paste(metric, "on", device))
    }
  })
})

# On the CPU, memory that holds the result of narrow rows also holds them in a few blocks.
test_that("so does a GPU's graph of places that fill many blocks", {
  skip_without_gpu()
  withr::local_seed(1)
  withr::local_options(warpknn.device = "cuda:0")
  empty_cache()
  x <- clustered_rows(5e5, 2, clusters = 1000, spread = 10, radius = 0.01)
  nn <- under_cap(3e7, knn_graph(x, 5, metric = "haversine"))
  expect_true(used_lists(nn))
  expect_same_graph(nn, knn_graph(x, 5, metric = "haversine"))
})

test_that("so does an exact search, with a filter and for queries that are far away", {
  withr::local_seed(1)
  for_each_worker_device(function(device) {
    n <- listed_rows()
    x <- t(tied_rows(n + 500))
    queries <- x[, seq_len(0.8 * n)] + 0.5
    queries[, 1:5] <- 1e6 * gaussian_rows(24, 5)
    search <- function() {
      knn_search(x, queries, 2, filter = 500 + seq_len(n), method = "exact", transposed = TRUE)
    }
    nn <- streaming(230, search())
    expect_true(used_lists(nn))
    expect_same_graph(nn, search(), device)
  })
})

test_that("an approximate search of rows that do not fit reaches its target, and says so", {
  withr::local_seed(1)
  for_each_worker_device(function(device) {
    n <- listed_rows()
    data <- hold_out(clustered_rows(1.8 * n, 24, clusters = sqrt(n) %/% 5, spread = 1.2), 0.8 * n)
    sample <- seq(1, 0.8 * n, length.out = 3000)
    for (metric in c("euclidean", "inner_product")) {
      nn <- streaming(260, knn_search(
        t(data$x), t(data$queries), 2,
        metric = metric, recall = 0.9, transposed = TRUE
      ))
      expect_identical(c(nn$info$method, nn$info$streamed), c("cells", "TRUE"))
      exact <- knn_search(data$x, data$queries[sample, ], 2, metric = metric, method = "exact")
      recalls <- row_recalls(list(dist = nn$dist[sample, ]), exact)
      expect_no_faults(mean_recall_faults(recalls, nn$info$recall, 0.9), paste(metric, device))
    }
  })
})

test_that("queries that do not fit beside the rows are searched in approximate batches", {
  withr::local_seed(1)
  for_each_worker_device(function(device) {
    if (!on_cpu()) empty_cache()
    count <- if (on_cpu()) 40000 else 400000
    data <- hold_out(flat_rows(1.5 * count, 12, rank = 10), count)
    sample <- seq(1, count, length.out = 3000)
    nn <- under_cap(if (on_cpu()) 3e7 else 3e8, knn_search(data$x, data$queries, 3, recall = 0.9))
    expect_identical(c(nn$info$method, nn$info$streamed), c("cells", "TRUE"))
    exact <- knn_search(data$x, data$queries[sample, ], 3, method = "exact")
    recalls <- row_recalls(list(dist = nn$dist[sample, ]), exact)
    expect_no_faults(mean_recall_faults(recalls, nn$info$recall, 0.9), device)
  })
})
