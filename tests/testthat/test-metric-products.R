expect_products <- function(x, ...) {
  expect_solved(x, metric = "inner_product", self = FALSE, methods = list(exact = "exact"), ...)
}

test_that("a graph of inner products leaves each row out by number", {
  withr::local_seed(1)
  x <- gaussian_rows(500, 9) * stats::runif(500, 0.1, 3)
  x[2:40, ] <- x[rep(1, 39), ]
  x[50, ] <- 0
  for (data in list(x, x * 1e100, x + 100)) expect_products(data)
  expect_products(x[41:60, ], k = 19)
  nn <- knn_graph(c(1, 2, -3), 2, metric = "inner_product", self = FALSE)
  expect_identical(nn$dist, rbind(c(-2, 3), c(-2, 6), c(3, 6)))
})

test_that("a large graph of inner products reports its recall honestly", {
  withr::local_seed(1)
  x <- rows_for_cells(36000)
  x <- x / sqrt(rowSums(x^2)) * stats::runif(36000, 0.95, 1)
  truth <- oracle(x, "inner_product", seq(1, 36000, by = 1999))
  for_each_device(function(device) {
    graph <- function(...) knn_graph(x, 3, metric = "inner_product", self = FALSE, ...)
    nn <- graph(recall = 0.9)
    expect_identical(nn$info$method, "cells")
    faults <- c(graph_faults(nn, truth, 3, FALSE), recall_faults(nn, graph(recall = 1), 0.9))
    expect_no_faults(faults, device)
  })
})

test_that("inner products refuse self, NN-descent and consumers of distances", {
  graph <- function(...) knn_graph(iris[1:4], 5, metric = "inner_product", ...)
  expect_input_error(graph(), "self = FALSE")
  expect_input_error(graph(self = FALSE, method = "nndescent"), "NN-descent")
  nn <- graph(self = FALSE)
  expect_input_error(knn_trim(nn, 3, self = TRUE), "self = FALSE")
  expect_input_error(as_umap(nn), "inner products")
})
