test_that("a search gives row numbers and distances, under the queries' names", {
  nn <- line_search()
  expect_identical(nn$idx, rbind(p = 1:3, q = 4:2))
  expect_identical(nn$dist, rbind(p = c(0, 1, 3), q = c(1, 3, 5)))
  expect_identical(
    nn$info[c("kind", "n_reference", "method", "device", "metric", "self", "recall", "estimated")],
    list(
      kind = "search", n_reference = 5L, method = "exact", device = "cpu", metric = "euclidean",
      self = FALSE, recall = 1, estimated = FALSE
    )
  )
  expect_gt(nn$info$seconds, 0)
})

test_that("info holds the settings that ran", {
  settings <- list(itopk = 5L, width = 2L, max_iterations = 7, blocks = "multi", persistent = TRUE)
  info <- line_search(method = do.call(cagra, settings))$info
  expect_identical(info[names(settings)], settings)
  info <- line_search(method = "cagra")$info
  expect_gte(info$itopk, 3)
  expect_identical(
    info[c("method", "max_iterations", "blocks", "persistent")],
    list(method = "cagra", max_iterations = Inf, blocks = "auto", persistent = FALSE)
  )
  info <- line_search()$info
  expect_identical(info[c("itopk", "blocks")], list(itopk = 0L, blocks = NA_character_))
})

test_that("a repeated call follows each change of its index and of the options", {
  index <- line_index()
  search <- function(of = index, ...) knn_search(of, 2, k = 4, ...)
  # Each follows a plain call, whose checked arguments are remembered.
  after_plain <- function(code) {
    search()
    code
  }
  with_option <- function(...) after_plain(withr::with_options(list(...), search()))
  products <- line_index(metric = "inner_product")
  expect_equal(after_plain(search(products))$info$metric, "inner_product")
  expect_equal(after_plain(search(knn_add(knn_remove(index, 1), 9)))$info$n_reference, 6)
  expect_input_error(after_plain(search(knn_remove(index, 1:2))), "at most 3")
  expect_equal(after_plain(search(filter = 5))$idx[1, ], c(5, NA, NA, NA))
  expect_equal(search()$idx[1, ], c(2, 3, 1, 4))
  expect_equal(with_option(warpknn.threads = 1)$info$threads, 1)
  expect_input_error(with_option(warpknn.gpu_memory = 0), "gpu_memory")
  expect_error(with_option(warpknn.device = "cuda:99"), class = "warpknn_error_device")
  skip_without_hooks()
  expect_error(with_option(warpknn.test.simd = "none"), class = "warpknn_error_device")
})

test_that("every container of queries is read alike, and left as it was", {
  withr::local_seed(1)
  x <- matrix(sample(0:99, 64 * 64, TRUE), 64)
  copy <- x + 0L
  expect_found(x, x, for_each = for_each_backend)
  for_each_device(function(device) {
    for (target in list(x, as.data.frame(x), knn_index(x))) {
      for (method in c("exact", "cagra")) {
        search <- function(queries, ...) knn_search(target, queries, method = method, ...)
        nn <- search(x)
        expect_same_graph(search(x + 0), nn)
        expect_same_graph(search(as.data.frame(x)), nn)
        expect_identical(search(x[7, , drop = FALSE])$idx, nn$idx[7, , drop = FALSE])
        expect_identical(search(x[7, ])$dist, nn$dist[7, , drop = FALSE])
        expect_identical(search(x[0, ])$idx, matrix(0L, 0, 10))
        expect_identical(search(as.data.frame(x)[0, ])$dist, matrix(0, 0, 10))
        expect_input_error(search(x[, -1]), "64 variables.*not 63")
      }
    }
  })
  expect_identical(x, copy)
})

test_that("transposed covers the queries and plain data, but not a plain vector", {
  withr::local_seed(1)
  x <- round(20 * gaussian_rows(50, 4))
  queries <- x[1:3, ] + 1
  rownames(queries) <- c("a", "b", "c")
  nn <- knn_search(x, queries)
  expect_same_graph(knn_search(t(x), t(queries), transposed = TRUE), nn)
  expect_same_graph(knn_search(knn_index(x), t(queries), transposed = TRUE), nn)
  expect_equal(knn_search(t(x), queries[2, ], transposed = TRUE)$idx[1, ], nn$idx[2, ])
})

test_that("named columns are matched by name, and others by position", {
  x <- as.matrix(iris[1:4])
  queries <- x[c(5, 60, 120), ] + 0.01
  shuffled <- queries[, c(2, 3, 4, 1)]
  for (target in list(x, knn_index(x))) {
    nn <- knn_search(target, queries)
    expect_same_graph(knn_search(target, shuffled), nn)
    expect_same_graph(knn_search(target, as.data.frame(shuffled)), nn)
    expect_same_graph(knn_search(target, unname(queries)), nn)
    expect_equal(knn_search(target, shuffled[2, ])$dist[1, ], nn$dist[2, ])
    expect_false(same_graph(knn_search(target, unname(shuffled)), nn))
  }
  expect_same_graph(knn_search(knn_index(x), t(shuffled), transposed = TRUE), nn)

  colnames(x) <- colnames(queries) <- c("a", "a", "b", "c")
  expect_identical(knn_search(x, queries)$idx, knn_search(unname(x), queries)$idx)
  expect_input_error(knn_search(x, queries[, 4:1]), "Repeated names")
})

test_that("a one-off walk keeps the data's own precision, and leaves nothing loaded", {
  withr::local_seed(1)
  x <- gaussian_rows(200, 5)
  empty_cache()
  held <- cache_counts()$held
  nn <- knn_search(x, x[1:20, ] + 1e-9, k = 1, method = "cagra")
  expect_equal(cache_counts()$held, held)
  expect_equal(nn$info$method, "cagra")
  expect_equal(nn$dist[, 1] * 1e9, rep(sqrt(5), 20), tolerance = 1e-5)
})

test_that("fixed settings warn of a shortfall only if recall was given too", {
  withr::local_seed(1)
  data <- hold_out(gaussian_rows(3000, 24), 1000)
  index <- knn_index(data$x, degree = 6)
  search <- function(queries, ...) knn_search(index, queries, method = cagra(itopk = 16), ...)
  expect_lt(expect_silent(search(data$queries))$info$recall, 0.9)
  cnd <- expect_warning(
    search(data$queries, recall = 0.95), "measured recall",
    class = "warpknn_warning_recall"
  )
  expect_equal(cnd$call[[1]], quote(knn_search))
  expect_equal(cnd$target, 0.95)
  expect_warning(
    search(data$queries[1, ], recall = 0.95), "estimated recall",
    class = "warpknn_warning_recall"
  )
  expect_equal(knn_search(index, data$queries, recall = 1)$info$method, "exact")
})

test_that("wrong arguments are input errors against the user's call", {
  x <- cbind(a = 1:20, b = 21:40)
  index <- knn_index(x)
  edited <- cagra()
  edited$width <- 0
  expect_snapshot(error = TRUE, {
    knn_search(index)
    knn_search(index, x, 5, "cosine")
    knn_search("index.rds", x)
    knn_search(index, 1:3)
    knn_search(index, cbind(a = 1, c = 2))
    knn_search(index, cbind(b = NA, a = 2))
    knn_search(replace(x, 3, NA), x)
    knn_search(x, replace(x, 3, NA))
    knn_search(index, x, k = 21)
    knn_search(knn_remove(index, 1:15), x)
    knn_search(index, x, metric = "cosine")
    knn_search(index, x, method = "cells")
    knn_search(index, x, method = "cagra", recall = 1)
    knn_search(index, x, method = cagra(itopk = 9))
    knn_search(index, x, method = edited)
    knn_search(index, x, filter = c(TRUE, FALSE))
    knn_search(index, x, filter = c(1, NA))
    knn_search(index, x, filter = 21)
    knn_search(index, x, filter = "a")
  })
  for (filter in list(0, -1, 1.5, Inf, factor(1:3), list(1))) {
    expect_input_error(knn_search(index, x, filter = filter), "filter")
  }
  for (k in list(0, 1.5, NA, 1:2, "3", NULL)) expect_input_error(knn_search(index, x, k), "`k`")
  expect_input_error(knn_search(index, x, method = nn_descent()), "method")
  expect_error(knn_search(index, x, device = "cuda:99"), class = "warpknn_error_device")
  expect_equal(knn_search(index, x, metric = "EUCLIDEAN")$info$metric, "euclidean")
})

test_that("the automatic device goes by an index's rows, and by a one-off search's queries", {
  skip_without_gpu()
  withr::local_seed(1)
  x <- gaussian_rows(40000, 3)
  expect_equal(knn_search(knn_index(x, degree = 8), x[1, ])$info$device, "cuda:0")
  expect_equal(knn_search(knn_index(x[1:500, ]), x)$info$device, "cpu")
  expect_equal(knn_search(x, x[1, ])$info$device, "cpu")
  expect_equal(knn_search(x, x)$info$device, "cuda:0")
})
