test_that("the remote rows of a graph reach the target too", {
  withr::local_seed(1)
  x <- rbind(
    clustered_rows(40000, 12, clusters = 30, spread = 5, radius = 0.3),
    8 * gaussian_rows(200, 12)
  )
  remote <- 40001:40200
  for_each_device(function(device) {
    exact <- knn_graph(x, 10, method = "exact")
    for (method in c("auto", "nndescent")) {
      nn <- knn_graph(x, 10, method = method)
      expect_gte(mean(row_recalls(nn, exact)[remote]), 0.99, label = paste(method, device))
    }
    expect_lt(nn$info$recall, 1)
    expect_gte(nn$info$exact_rows, 200)
  })
})

test_that("where they are many, they reach it by further probes, and are not all solved", {
  withr::local_seed(1)
  x <- flat_rows(rows_needed(120000, 240000), 12, rank = 5)
  remote <- seq_len(nrow(x) / 200)
  x[remote, ] <- 2 * gaussian_rows(length(remote), 12)
  for_each_device(function(device) {
    nn <- knn_graph(x, 6, method = "nndescent")
    exact <- knn_search(x, x[remote, ], 6, method = "exact")
    expect_gte(mean(nn$dist[remote, -1] <= exact$dist[, 6] * (1 + 1e-6)), 0.97, label = device)
    expect_false(has_repeats(nn$idx), label = device)
    expect_true("scanning cells" %in% names(nn$info$phases), label = device)
    expect_lt(nn$info$exact_rows, length(remote))
  })
})

test_that("so do the remote rows of a graph that is streamed", {
  withr::local_seed(1)
  x <- rows_with_outliers(12000, 100)
  for_each_device(function(device) {
    exact <- knn_graph(x, 10, method = "exact")
    cap <- if (getOption("warpknn.device") == "cpu") 1.5e7 else 3e7
    nn <- under_cap(cap, knn_graph(x, 10, method = "nndescent"))
    expect_true(nn$info$streamed)
    expect_gte(mean(row_recalls(nn, exact)[outliers_of(exact)]), 0.97, label = device)
  })
})

test_that("so do the remote queries of a large batch, by a walk or by cells", {
  withr::local_seed(1)
  for_each_device(function(device) {
    data <- hold_out(rows_for_cells(), 4100)
    data$queries[1:20, ] <- 8 * gaussian_rows(20, 16)
    exact <- knn_search(data$x, data$queries, method = "exact")
    index <- knn_index(data$x, degree = 8)
    results <- list(
      cagra = knn_search(index, data$queries, method = "cagra", recall = 0.9),
      cells = knn_search(data$x, data$queries, recall = 0.9)
    )
    for (method in names(results)) {
      nn <- results[[method]]
      expect_equal(nn$info$method, method)
      expect_gte(mean(row_recalls(nn, exact)[1:20]), 0.9, label = paste(method, "on", device))
    }
  })
})

# The recall of the first `count` answers of `nn`, a search of `x` for `queries`.
remote_recall <- function(nn, x, queries, count) {
  remote <- queries[1:count, ]
  exact <- knn_search(x, remote, ncol(nn$idx), metric = nn$info$metric, method = "exact")
  mean(row_recalls(list(dist = nn$dist[1:count, ]), exact))
}

test_that("many remote queries reach it by further probes, and are not all solved", {
  withr::local_seed(1)
  count <- rows_needed(4e5, 1e6)
  x <- clustered_rows(count + rows_needed(6e4, 4e5), 12, clusters = 100, spread = 1.5)
  data <- hold_out(x, count)
  remote <- count / 200
  data$queries[1:remote, ] <- 4 * gaussian_rows(remote, 12)
  for_each_worker_device(function(device) {
    nn <- knn_search(data$x, data$queries, 5, recall = 0.97)
    expect_identical(nn$info$method, "cells")
    expect_gte(remote_recall(nn, data$x, data$queries, remote), 0.95, label = device)
    expect_false(has_repeats(nn$idx), label = device)
    expect_lt(nn$info$exact_rows, remote)
  })
})

test_that("so do those of a million queries, by a walk, by inner product or streamed", {
  if (!tests_gpu()) local_huge_run()
  withr::local_seed(1)
  n <- 3e6
  remote <- n / 200
  x <- flat_rows(n, 12, rank = 4)
  x[1:remote, ] <- 2 * gaussian_rows(remote, 12)
  rows <- x[n - 0:199999, ]
  queries <- x[1:1e6, ]
  queries[5001:remote, ] <- rows[5001:remote, ] + 0.01
  for_each_worker_device(function(device) {
    nn <- knn_search(knn_index(rows, degree = 8), queries, 3, method = "cagra", recall = 0.9)
    expect_gte(remote_recall(nn, rows, queries, 5000), 0.88, label = device)
    expect_lt(nn$info$exact_rows, 5000)

    queries[1:5000, ] <- queries[1:5000, ] / 10
    nn <- knn_search(rows, queries, 3, metric = "inner_product", recall = 0.9)
    expect_gte(remote_recall(nn, rows, queries, 5000), 0.88, label = device)
    expect_false(has_repeats(nn$idx), label = device)

    empty_cache()
    nn <- under_cap(200 * n, knn_graph(x, 3, method = "nndescent", recall = 0.9))
    expect_true(nn$info$streamed)
    expect_gte(remote_recall(nn, x, x, remote), 0.92, label = device)
    expect_false(has_repeats(nn$idx), label = device)
    # At this size a GPU solves them sooner than it would visit their lists.
    if (device == "cpu") expect_lt(nn$info$exact_rows, remote)
  })
})

test_that("under Hamming distance, auto may be approximate in few columns", {
  withr::local_seed(1)
  x <- matrix(sample(10, 8 * rows_needed(25000, 300000), TRUE), ncol = 8)
  for_each_worker_device(function(device) {
    nn <- knn_graph(x, 3, metric = "hamming")
    expect_identical(nn$info$method, "nndescent")
    expect_gte(remote_recall(nn, x, x, 2000), 0.98, label = device)
  })
})

test_that("under the other metrics it is exact in up to eight columns", {
  withr::local_seed(1)
  for_each_device(function(device) {
    for (d in c(2, 8)) {
      data <- hold_out(matrix(stats::runif(25000 * d), ncol = d), 5000)
      truth <- search_oracle(data$x, data$queries)
      index <- knn_index(data$x, degree = 8)
      results <- list(
        expect_searches(data$x, data$queries, truth, 1, c("exact", "auto"))$auto,
        knn_search(index, data$queries),
        knn_search(index, data$queries[1, ]),
        knn_graph(data$x),
        knn_graph(data$x[1:5000, ], metric = "inner_product", self = FALSE)
      )
      for (nn in results) expect_equal(nn$info$method, "exact", label = paste(d, device))
    }
  })
})
