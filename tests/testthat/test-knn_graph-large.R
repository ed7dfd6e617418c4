test_that("the last rows are right when the number of pairs passes 32 bits", {
  withr::local_seed(1)
  x <- gaussian_rows(70000, 2)
  expect_solved(x, truth = oracle(x, rows = c(1, 32768, 65535:65537, 69981:70000)))
})

test_that("every metric works across many cells", {
  withr::local_seed(1)
  x <- flat_rows(20000, 40)
  for (metric in c("euclidean", "cosine", "correlation")) {
    expect_solved(x, metric = metric, methods = graph_methods()[c("exact", "auto", "cells")])
  }
})

test_that("pruning for each query loses no row, on a bisector or across widths", {
  skip_without_gpu()
  withr::local_seed(1)
  sets <- list(
    lattice = as.matrix(expand.grid(1:60, 1:50, 1:40)) + 0,
    offset = flat_rows(1e5, 70, rank = 3) + 1e6,
    wide = flat_rows(6e4, 300, rank = 3)
  )
  for (x in sets) {
    truth <- knn_graph(x, method = "exact", device = "cpu", threads = 4)
    for (portable in c(FALSE, TRUE)) {
      withr::local_options(warpknn.test.portable = portable)
      expect_identical(knn_graph(x, method = "exact", device = "cuda")$idx, truth$idx)
    }
  }
})
