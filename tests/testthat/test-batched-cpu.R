within_bytes <- function(bytes, code) {
  withr::with_options(list(warpknn.device = "cpu", warpknn.cpu_memory = bytes), code)
}

test_that("the CPU streams what does not fit its budget, and gives the exact graph", {
  skip_without_cpu()
  withr::local_seed(1)
  x <- count_rows(2000, 300)
  whole <- within_bytes(Inf, knn_graph(x, method = "exact"))
  expect_false(whole$info$streamed)
  for (data in list(x, local_rows_file(x), as_compressed(x), as_compressed(x, "RsparseMatrix"))) {
    streamed <- within_bytes(1.5e6, knn_graph(data, method = "exact"))
    expect_true(streamed$info$streamed)
    expect_same_graph(streamed, whole)
  }
  # Only the sparse form fits this.
  expect_true(within_bytes(3e6, knn_graph(x, method = "exact"))$info$streamed)
  expect_false(within_bytes(3e6, knn_graph(as_compressed(x), method = "exact"))$info$streamed)
})

test_that("a file's approximate graph is built by cells, honestly and repeatably", {
  skip_without_cpu()
  withr::local_seed(1)
  x <- as_single(clustered_rows(33000, 24, clusters = 40, spread = 1.5))
  file <- local_rows_file(x)
  exact <- within_bytes(Inf, knn_graph(file, 5, metric = "cosine", method = "exact"))
  for (method in c("auto", "nndescent")) {
    nn <- within_bytes(28e6, knn_graph(file, 5, metric = "cosine", method = method))
    expect_true(nn$info$streamed)
    expect_identical(nn$info$method, if (method == "auto") "cells" else method)
    faults <- graph_faults(nn, oracle(x, "cosine", rows = c(1, 33000)), 5)
    expect_no_faults(c(faults, recall_faults(nn, exact)), method)
  }
  again <- within_bytes(28e6, knn_graph(file, 5, metric = "cosine", method = method, threads = 1))
  expect_same_graph(again, nn)
})

test_that("searches and index builds keep within the budget too", {
  skip_without_cpu()
  withr::local_seed(1)
  data <- hold_out(as_single(flat_rows(5000, 100)), 2000)
  search <- function(x) knn_search(x, data$queries, method = "exact", filter = 5:2900)
  index <- within_bytes(1.5e6, knn_index(data$x, degree = 8))
  expect_reachable(index, "a streamed index")
  for (target in list(data$x, index)) {
    streamed <- within_bytes(1.5e6, search(target))
    expect_true(streamed$info$streamed)
    expect_same_graph(streamed, within_bytes(Inf, search(target)))
  }
})

test_that("too small a budget is an error with both numbers", {
  skip_without_cpu()
  x <- matrix(sqrt(1:1e5), 1000)
  cnd <- expect_error(within_bytes(2e5, knn_graph(x)), "200,000", class = "warpknn_error_memory")
  expect_match(conditionMessage(cnd), "warpknn.cpu_memory")
  expect_gt(max(numbers_in(cnd)), 2e5)
  expect_input_error(within_bytes(-1, knn_graph(x)), "warpknn.cpu_memory")
})
