capped <- function(cap, code) {
  withr::with_options(list(warpknn.device = "cuda:0", warpknn.gpu_memory = cap), code)
}

test_that("a streamed exact graph is the one that is built whole", {
  skip_without_gpu()
  empty_cache()
  withr::local_seed(1)
  x <- gaussian_rows(30000, 70)
  x[201:260, ] <- x[rep(1, 60), ]
  for (data in list(x, round(4 * x), t(x + 1e9))) {
    for (self in c(TRUE, FALSE)) {
      graph <- function() {
        knn_graph(data, method = "exact", self = self, transposed = ncol(data) > 70)
      }
      streamed <- capped(16e6, graph())
      expect_true(streamed$info$streamed)
      whole <- capped(Inf, graph())
      expect_false(whole$info$streamed)
      expect_same_graph(streamed, whole)
    }
  }
  expect_equal(bytes_in_use(), 0)
})

test_that("every method lists a neighbour once, and meets its target, across blocks", {
  skip_without_gpu()
  empty_cache()
  withr::local_seed(1)
  x <- gaussian_rows(20000, 24)
  for (metric in c("euclidean", "correlation")) {
    truth <- oracle(x, metric)
    exact <- capped(Inf, knn_graph(x, 64, metric = metric, method = "exact"))
    for (method in graph_methods()) {
      nn <- capped(20e6, knn_graph(x, 64, metric = metric, method = method))
      expect_true(nn$info$streamed)
      expect_no_faults(c(graph_faults(nn, truth, 64), recall_faults(nn, exact)), metric)
    }
  }
})

test_that("a large streamed graph is built by cells, repeatably", {
  skip_without_gpu()
  empty_cache()
  withr::local_seed(1)
  x <- clustered_rows(1e6, 24, clusters = 200, spread = 2)
  nn <- capped(80e6, knn_graph(x))
  expect_identical(nn$info$method, "cells")
  exact <- capped(Inf, knn_graph(x, method = "exact"))
  expect_no_faults(c(graph_faults(nn, oracle(x), 15), recall_faults(nn, exact)), "cells")
  expect_same_graph(capped(80e6, knn_graph(x, threads = 1)), nn)
})

test_that("a search streams its rows or its queries, with filters and removals", {
  skip_without_gpu()
  withr::local_seed(1)
  data <- hold_out(as_single(gaussian_rows(52000, 40)), 12000)
  filter <- seq_len(40000) %in% c(5:9, 30000:40000)
  index <- knn_remove(capped(Inf, knn_index(data$x, degree = 8)), 30000:30100)
  searches <- list(
    function() knn_search(data$x, data$queries, method = "exact", metric = "inner_product"),
    function() knn_search(data$x, data$queries, method = "exact", filter = filter),
    function() knn_search(index, data$queries, method = "exact"),
    function() knn_search(index, data$queries, method = "exact", filter = filter)
  )
  for (search in searches) {
    whole <- capped(Inf, search())
    # The rows fit under the second cap, but not together with the queries.
    for (cap in c(16e6, 34e6)) {
      empty_cache()
      streamed <- capped(cap, search())
      expect_true(streamed$info$streamed)
      expect_same_graph(streamed, whole)
    }
  }
  empty_cache()
  expect_error(
    capped(16e6, knn_search(index, data$queries, method = "cagra")),
    class = "warpknn_error_memory"
  )
})

test_that("an index that does not fit is built all the same, and is as good", {
  skip_without_gpu()
  empty_cache()
  withr::local_seed(1)
  data <- hold_out(gaussian_rows(41000, 12), 1000)
  recall <- function(index) capped(Inf, knn_search(index, data$queries, method = cagra(itopk = 32)))
  streamed <- capped(16e6, knn_index(data$x, degree = 16))
  expect_length(loaded_on(streamed), 0)
  expect_reachable(streamed, "a streamed index")
  whole <- capped(Inf, knn_index(data$x, degree = 16))
  expect_gt(recall(streamed)$info$recall, recall(whole)$info$recall - 0.01)
})

test_that("under a few megabytes the work is split or refused, and bad rows keep their numbers", {
  skip_without_gpu()
  empty_cache()
  withr::local_seed(1)
  x <- gaussian_rows(50000, 64)
  cnd <- expect_error(capped(4e6, knn_graph(x)), "4,000,000", class = "warpknn_error_memory")
  expect_gt(max(numbers_in(cnd)), 4e6)
  expect_input_error(capped(20e6, knn_graph(replace(x, 49000, NA))), "Row 49000, column 1")
  x[48000, ] <- 0
  expect_input_error(capped(20e6, knn_graph(x, metric = "cosine")), "Row 48000 is all zero")
  expect_equal(bytes_in_use(), 0)
  expect_same_graph(capped(20e6, knn_graph(x)), capped(Inf, knn_graph(x, method = "exact")))
})
