skip_if_not_installed("future")

# The recall of the 0.5% of lists whose true neighbours are farthest.
outlier_recall <- function(nn, exact) {
  last <- exact$dist[, ncol(exact$dist)]
  rows <- order(-last)[seq_len(length(last) / 200)]
  mean(nn$dist[rows, ] <= last[rows] + 1e-9 * abs(last[rows]))
}

test_that("outliers are solved even when worse misses hide them", {
  truth <- list(idx = cbind(rep(1L, 1000)), dist = cbind(-1000:-1 + 0))
  lists <- new_lists(1000, 1)
  lists$idx[] <- 2L
  lists$dist[] <- truth$dist + rep(c(2000, 0.5), c(50, 950))
  solve <- function(rows) lapply(truth, function(x) x[rows, , drop = FALSE])
  correct_outliers(lists, solve, target = 0.99, improve = stop)
  expect_identical(lists$idx[996:1000], rep(1L, 5))
  expect_lt(length(lists$solved), 100)
})

test_that("a sample never shows full recall, and a condition passes through the core", {
  lists <- new_lists(5000, 1)
  lists$idx[] <- 1L
  lists$dist[] <- 1
  solve <- function(rows) lapply(mget(c("idx", "dist"), lists), function(x) x[rows, , drop = FALSE])
  expect_identical(validate_recall(lists, solve, seed = 0, round = 0), 0.9999)

  fail <- function(rows) rlang::abort("A worker died.", class = "warpknn_error_worker")
  expect_error(validate_recall(lists, fail, seed = 0, round = 0), class = "warpknn_error_worker")
  expect_error(correct_outliers(lists, fail, 0.99, fail), class = "warpknn_error_worker")
})

test_that("the outliers of a graph or a search of shards reach the target", {
  withr::local_seed(1)
  x <- rbind(clustered_rows(1980, 12, 30, spread = 15), 25 * gaussian_rows(20, 12))
  data <- hold_out(as_floats(gaussian_rows(3000, 40)), 1000)
  for_each_worker_device(function(device) {
    nn <- knn_graph(knn_shards(list(x)), 10, method = "nndescent", recall = 0.9)
    expect_gte(outlier_recall(nn, knn_graph(x, 10, method = "exact")), 0.98)

    index <- knn_index(knn_shards(cut_rows(data$x, c(1, 1))), degree = 12)
    nn <- knn_search(index, data$queries, method = "cagra", recall = 0.7)
    expect_gte(outlier_recall(nn, knn_search(data$x, data$queries, method = "exact")), 0.98)
  })
})

test_that("many outlying queries are searched for again, and are not all solved", {
  withr::local_seed(1)
  local_constant("sample_rows", 256)
  x <- clustered_rows(3000, 12, 30, spread = 5, radius = 0.3)
  queries <- x[sample(3000, 120000, TRUE), ] + 0.1 * gaussian_rows(120000, 12)
  queries[1:600, ] <- 8 * gaussian_rows(600, 12)
  exact <- knn_search(x, queries[1:600, ], 3, method = "exact")
  found <- new_lists(120000, 3)
  found$idx[] <- 1L
  found$dist[] <- rep(c(1e3, 1e-3), c(600, 119400))
  for_each_worker_device(function(device) {
    table <- as_table(knn_shards(list(x)), FALSE, "index")
    run <- new_run(runtime_settings(NULL, NULL, progress = FALSE), NULL, "euclidean", table)
    search <- list(reference = with_targets(table), queries = as_table(queries, FALSE, "q"), k = 3)
    lists <- rlang::env_clone(found)
    correct_outliers(
      lists, function(rows) solve_exactly(run, search, rows, "scanning"), 0.99,
      function(shortfall) search_outliers(run, search, lists, shortfall)
    )
    expect_gte(mean(row_recalls(some_lists(lists, 1:600), exact)), 0.985)
    expect_setequal(c(intersect(lists$solved, 1:600), lists$improved[lists$improved <= 600]), 1:600)
    expect_length(intersect(lists$solved, 1:600), 256)
  })
})

test_that("a small batch reports the recall of the merged answers", {
  withr::local_seed(2)
  data <- hold_out(gaussian_rows(1100, 30), 100)
  # No neighbour is in the second shard, so its misses cost nothing.
  shards <- knn_shards(list(data$x[1:10, ], data$x + 100))
  exact <- knn_search(shards, data$queries, method = "exact")
  for_each_worker_device(function(device) {
    index <- knn_index(shards, degree = 9)
    nn <- knn_search(index, data$queries, method = cagra(itopk = 10))
    expect_lt(abs(nn$info$recall - true_recall(nn, exact)), 0.02)
  })
})

test_that("the default is exact for up to eight columns", {
  x <- withr::with_seed(3, flat_rows(10000, 8, rank = 2))
  for_each_worker_device(function(device) {
    expect_identical(knn_graph(knn_shards(list(x)), 2)$info$method, "exact")
  })
})
